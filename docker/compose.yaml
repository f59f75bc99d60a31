# One server. OPENENV_MODE picks the mode. With no token set, simulation draws one and prints it in the logs.
name: openenv
services:
  openenv:
    image: openenv-nest
    build: { context: .., dockerfile: docker/Dockerfile }
    init: true
    stop_grace_period: 30s
    ports: ['127.0.0.1:${PORT:-8000}:8000']
    volumes: ['data:/app/.openenv']
    environment:
      OPENENV_MODE: ${OPENENV_MODE:-simulation}
      OPENENV_ENVIRONMENT: ${OPENENV_ENVIRONMENT:-retail}
      OPENENV_ALLOWED_HOSTS: ${OPENENV_ALLOWED_HOSTS:-localhost,127.0.0.1,openenv}
      OPENENV_INFRA_TOKEN: ${OPENENV_INFRA_TOKEN:-}
      OPENENV_AGENT_TOKEN: ${OPENENV_AGENT_TOKEN:-}
      OPENENV_AGENT_AUTH: ${OPENENV_AGENT_AUTH:-}
volumes:
  data:
