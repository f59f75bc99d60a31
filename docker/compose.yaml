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
    secrets: [model_api_key]
    environment:
      OPENENV_MODE: ${OPENENV_MODE:-simulation}
      OPENENV_ENVIRONMENT: ${OPENENV_ENVIRONMENT:-retail}
      OPENENV_ALLOWED_HOSTS: ${OPENENV_ALLOWED_HOSTS:-localhost,127.0.0.1,openenv}
      OPENENV_INFRA_TOKEN: ${OPENENV_INFRA_TOKEN:-}
      OPENENV_AGENT_TOKEN: ${OPENENV_AGENT_TOKEN:-}
      OPENENV_AGENT_AUTH: ${OPENENV_AGENT_AUTH:-}
      OPENENV_MODEL_URL: ${OPENENV_MODEL_URL:-}
      OPENENV_MODEL: ${OPENENV_MODEL:-}
      OPENENV_MODEL_CAPTURE: ${OPENENV_MODEL_CAPTURE:-}
      OPENENV_MODEL_MAX_CALLS: ${OPENENV_MODEL_MAX_CALLS:-}
      OPENENV_MODEL_TIMEOUT_S: ${OPENENV_MODEL_TIMEOUT_S:-}
      OPENENV_MODEL_API_KEY_FILE: ${OPENENV_MODEL_API_KEY_FILE:+/run/secrets/model_api_key}
volumes:
  data:
secrets:
  # Compose has no optional secret, so without a key this mounts an empty file that the server is not told of.
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
