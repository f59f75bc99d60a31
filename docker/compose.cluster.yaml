# Three simulation replicas behind HAProxy, recording to one PostgreSQL. Run make-secrets.sh first.
name: openenv-cluster

x-replica: &replica
  image: ${IMAGE:-openenv-nest}
  pull_policy: ${PULL_POLICY:-never}
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  networks: [front, store]
  secrets: [infra_token, database_url, model_api_key]
  depends_on: { postgres: { condition: service_healthy } }
  environment:
    OPENENV_MODE: simulation
    OPENENV_ALLOWED_HOSTS: ${PUBLIC_HOST:-localhost,127.0.0.1},haproxy,openenv-0,openenv-1,openenv-2
    OPENENV_INFRA_TOKEN_FILE: /run/secrets/infra_token
    OPENENV_STORE_FILE: /run/secrets/database_url
    OPENENV_MODEL_URL: ${OPENENV_MODEL_URL:-}
    OPENENV_MODEL: ${OPENENV_MODEL:-}
    OPENENV_MODEL_CAPTURE: ${OPENENV_MODEL_CAPTURE:-}
    OPENENV_MODEL_MAX_CALLS: ${OPENENV_MODEL_MAX_CALLS:-}
    OPENENV_MODEL_TIMEOUT_S: ${OPENENV_MODEL_TIMEOUT_S:-}
    OPENENV_MODEL_API_KEY_FILE: ${OPENENV_MODEL_API_KEY_FILE:+/run/secrets/model_api_key}

services:
  haproxy:
    image: haproxy:lts
    restart: unless-stopped
    ports: ['${LISTEN:-127.0.0.1:8000}:8000']
    ulimits: { nofile: 65536 }
    volumes: ['./haproxy/cluster.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro']
    networks: [front]
  # A replica's host name is the prefix of its ids, and must be its name in haproxy/cluster.cfg.
  openenv-0: { <<: *replica, hostname: openenv-0 }
  openenv-1: { <<: *replica, hostname: openenv-1 }
  openenv-2: { <<: *replica, hostname: openenv-2 }
  postgres:
    extends: { file: postgres.yaml, service: postgres }
networks:
  front:
  store: { internal: true }
volumes:
  postgres:
secrets:
  infra_token: { file: secrets/infra_token }
  database_url: { file: secrets/database_url }
  postgres_password: { file: secrets/postgres_password }
  # Compose has no optional secret, so without a key this mounts an empty file that the server is not told of.
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
