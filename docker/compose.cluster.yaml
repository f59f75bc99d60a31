# Three simulation replicas behind HAProxy, recording to one PostgreSQL. Run make-secrets.sh first.
name: openenv-cluster

x-replica: &replica
  extends: { file: services.yaml, service: server }
  image: ${IMAGE:-openenv-nest}
  pull_policy: ${PULL_POLICY:-never}
  restart: unless-stopped
  networks: [inside, store]
  secrets: [infra_token, database_url]
  depends_on: { postgres: { condition: service_healthy } }
  environment:
    OPENENV_MODE: simulation
    OPENENV_ALLOWED_HOSTS: ${PUBLIC_HOST:-localhost,127.0.0.1},haproxy,openenv-0,openenv-1,openenv-2
    OPENENV_INFRA_TOKEN_FILE: /run/secrets/infra_token
    OPENENV_STORE_FILE: /run/secrets/database_url
    NODE_USE_ENV_PROXY: '1'
    http_proxy: http://egress:3128
    https_proxy: http://egress:3128
    no_proxy: localhost,127.0.0.1,[::1]

services:
  haproxy:
    extends: { file: services.yaml, service: haproxy }
    restart: unless-stopped
    ports: ['${LISTEN:-127.0.0.1:8000}:8000']
    volumes: ['./haproxy/cluster.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro']
    networks: [front, inside]
  # A replica's host name is the prefix of its ids, and must be its name in haproxy/cluster.cfg.
  openenv-0: { <<: *replica, hostname: openenv-0 }
  openenv-1: { <<: *replica, hostname: openenv-1 }
  openenv-2: { <<: *replica, hostname: openenv-2 }
  egress:
    extends: { file: services.yaml, service: egress }
    restart: unless-stopped
  postgres:
    extends: { file: services.yaml, service: postgres }
networks:
  front:
  outside:
  inside:
    internal: true
    # Otherwise the host itself has an address here.
    driver_opts: { com.docker.network.bridge.inhibit_ipv4: 'true' }
  store:
    internal: true
    # Otherwise the host itself has an address here.
    driver_opts: { com.docker.network.bridge.inhibit_ipv4: 'true' }
volumes:
  postgres:
secrets:
  infra_token: { file: secrets/training/infra_token }
  database_url: { file: secrets/training/database_url }
  admin_password: { file: secrets/training/admin_password }
  server_password: { file: secrets/training/server_password }
  # Compose has no optional secret, so without a key this mounts an empty file that the server is not told of.
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
