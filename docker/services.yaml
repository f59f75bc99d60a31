# The parts of the compose files, which extend them.
x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

services:
  server:
    <<: *confined
    user: '1000:1000'
    init: true
    stop_grace_period: 30s
    tmpfs: [/tmp]
    cpus: ${CPUS:-2}
    mem_limit: ${MEMORY:-2g}
    pids_limit: 4096
    secrets: [model_api_key]
    environment:
      OPENENV_MODEL_URL: ${OPENENV_MODEL_URL:-}
      OPENENV_MODEL: ${OPENENV_MODEL:-}
      OPENENV_MODEL_CAPTURE: ${OPENENV_MODEL_CAPTURE:-}
      OPENENV_MODEL_MAX_CALLS: ${OPENENV_MODEL_MAX_CALLS:-}
      OPENENV_MODEL_TIMEOUT_S: ${OPENENV_MODEL_TIMEOUT_S:-}
      OPENENV_MODEL_API_KEY_FILE: ${OPENENV_MODEL_API_KEY_FILE:+/run/secrets/model_api_key}

  server-with-oauth:
    extends: server
    environment:
      OPENENV_OAUTH_ISSUER: ${OPENENV_OAUTH_ISSUER:-}
      OPENENV_OAUTH_RESOURCE: ${OPENENV_OAUTH_RESOURCE:-}
      OPENENV_OAUTH_AUDIENCE: ${OPENENV_OAUTH_AUDIENCE:-}
      OPENENV_OAUTH_AUDIENCE_CLAIM: ${OPENENV_OAUTH_AUDIENCE_CLAIM:-}
      OPENENV_OAUTH_SCOPE_CLAIMS: ${OPENENV_OAUTH_SCOPE_CLAIMS:-}
      OPENENV_OAUTH_JWKS_URL: ${OPENENV_OAUTH_JWKS_URL:-}

  haproxy:
    <<: *confined
    image: haproxy:3.2.25
    user: '99:99'
    cpus: 2
    mem_limit: 1g
    pids_limit: 256
    ulimits: { nofile: 65536 }

  # The one way from the network `inside` to the world.
  egress:
    <<: *confined
    image: node:24.21.0-bookworm-slim
    user: '1000:1000'
    init: true
    cpus: 1
    mem_limit: 512m
    pids_limit: 64
    command: [node, /egress/proxy.mjs]
    volumes: ['./egress/proxy.mjs:/egress/proxy.mjs:ro']
    networks: [inside, outside]
    extra_hosts: ['host.docker.internal:host-gateway']
    environment:
      EGRESS: ${EGRESS:-}

  postgres:
    <<: *confined
    image: postgres:17.11-trixie
    user: '999:999'
    restart: unless-stopped
    cpus: ${CPUS:-2}
    mem_limit: 4g
    pids_limit: 1024
    shm_size: 256m
    tmpfs: [/tmp, '/var/run/postgresql:uid=999,gid=999']
    networks: [store]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./postgres/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    secrets: [admin_password, server_password]
    environment:
      POSTGRES_USER: openenv
      POSTGRES_PASSWORD_FILE: /run/secrets/admin_password
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=openenv]
      interval: 5s
      retries: 20
