# An MCP service on PostgreSQL, behind an entrance that passes only /mcp and /harness. Run make-secrets.sh first.
name: openenv-production
services:
  entrance:
    image: haproxy:lts
    restart: unless-stopped
    ports: ['${LISTEN:-127.0.0.1:8000}:8000']
    volumes: ['./haproxy/entrance.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro']
    networks: [front]
    depends_on: [openenv]
  openenv:
    image: ${IMAGE:-openenv-nest}
    pull_policy: ${PULL_POLICY:-never}
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    networks: [front, store]
    secrets: [infra_token, agent_token, database_url, model_api_key]
    depends_on: { postgres: { condition: service_healthy } }
    environment:
      OPENENV_MODE: production
      OPENENV_ALLOWED_HOSTS: ${PUBLIC_HOST:-localhost,127.0.0.1},openenv
      OPENENV_INFRA_TOKEN_FILE: /run/secrets/infra_token
      OPENENV_AGENT_TOKEN_FILE: /run/secrets/agent_token
      OPENENV_OAUTH_ISSUER: ${OPENENV_OAUTH_ISSUER:-}
      OPENENV_OAUTH_RESOURCE: ${OPENENV_OAUTH_RESOURCE:-}
      RETAIL_DATABASE_URL_FILE: /run/secrets/database_url
      OPENENV_MODEL_URL: ${OPENENV_MODEL_URL:-}
      OPENENV_MODEL: ${OPENENV_MODEL:-}
      OPENENV_MODEL_CAPTURE: ${OPENENV_MODEL_CAPTURE:-}
      OPENENV_MODEL_MAX_CALLS: ${OPENENV_MODEL_MAX_CALLS:-}
      OPENENV_MODEL_TIMEOUT_S: ${OPENENV_MODEL_TIMEOUT_S:-}
      OPENENV_MODEL_API_KEY_FILE: ${OPENENV_MODEL_API_KEY_FILE:+/run/secrets/model_api_key}
  postgres:
    extends: { file: postgres.yaml, service: postgres }
networks:
  front:
  store: { internal: true }
volumes:
  postgres:
secrets:
  infra_token: { file: secrets/infra_token }
  agent_token: { file: secrets/agent_token }
  database_url: { file: secrets/database_url }
  postgres_password: { file: secrets/postgres_password }
  # Compose has no optional secret, so without a key this mounts an empty file that the server is not told of.
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
