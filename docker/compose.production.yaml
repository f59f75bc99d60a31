# An MCP service on PostgreSQL, behind an entrance that passes only /mcp and /harness. Run make-secrets.sh first.
name: openenv-production
services:
  entrance:
    extends: { file: services.yaml, service: haproxy }
    restart: unless-stopped
    ports: ['${LISTEN:-127.0.0.1:8000}:8000']
    volumes: ['./haproxy/entrance.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro']
    networks: [front]
    depends_on: [openenv]
  openenv:
    extends: { file: services.yaml, service: server-with-oauth }
    image: ${IMAGE:-openenv-nest}
    pull_policy: ${PULL_POLICY:-never}
    restart: unless-stopped
    networks: [front, store]
    # Compose has no "unless". With an issuer, a prefix turns the static token's secret and variable into unused ones.
    secrets: [infra_token, database_url, store_url, '${OPENENV_OAUTH_ISSUER:+no_}agent_token']
    depends_on: { postgres: { condition: service_healthy } }
    environment:
      - OPENENV_MODE=production
      - OPENENV_ALLOWED_HOSTS=${PUBLIC_HOST:-localhost,127.0.0.1},openenv
      - OPENENV_INFRA_TOKEN_FILE=/run/secrets/infra_token
      - ${OPENENV_OAUTH_ISSUER:+UNUSED_}OPENENV_AGENT_TOKEN_FILE=/run/secrets/agent_token
      - OPENENV_STORE_FILE=${RECORD:+/run/secrets/store_url}
      - OPENENV_STORE_CLAIMS=${OPENENV_STORE_CLAIMS:-}
      - RETAIL_DATABASE_URL_FILE=/run/secrets/database_url
  postgres:
    extends: { file: services.yaml, service: postgres }
    secrets: [reader_password]
networks:
  front:
  store:
    internal: true
    # Otherwise the host itself has an address here.
    driver_opts: { com.docker.network.bridge.inhibit_ipv4: 'true' }
volumes:
  postgres:
secrets:
  infra_token: { file: secrets/production/infra_token }
  agent_token: { file: secrets/production/agent_token }
  database_url: { file: secrets/production/database_url }
  store_url: { file: secrets/production/store_url }
  admin_password: { file: secrets/production/admin_password }
  server_password: { file: secrets/production/server_password }
  reader_password: { file: secrets/production/reader_password }
  no_agent_token: { file: /dev/null }
  # Compose has no optional secret, so without a key this mounts an empty file that the server is not told of.
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
