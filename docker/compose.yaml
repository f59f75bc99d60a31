# One server. OPENENV_MODE picks the mode. With no token set, simulation draws one and prints it in the logs.
name: openenv
services:
  openenv:
    extends: { file: services.yaml, service: server-with-oauth }
    image: openenv-nest
    build: { context: .., dockerfile: docker/Dockerfile }
    volumes: ['data:/app/.openenv']
    networks: [inside]
    environment:
      OPENENV_MODE: ${OPENENV_MODE:-simulation}
      OPENENV_ENVIRONMENT: ${OPENENV_ENVIRONMENT:-retail}
      OPENENV_ALLOWED_HOSTS: ${OPENENV_ALLOWED_HOSTS:-localhost,127.0.0.1,openenv}
      OPENENV_INFRA_TOKEN: ${OPENENV_INFRA_TOKEN:-}
      OPENENV_AGENT_TOKEN: ${OPENENV_AGENT_TOKEN:-}
      OPENENV_AGENT_AUTH: ${OPENENV_AGENT_AUTH:-}
      NODE_USE_ENV_PROXY: '1'
      http_proxy: http://egress:3128
      https_proxy: http://egress:3128
      no_proxy: localhost,127.0.0.1,[::1]
  # An internal network publishes no port.
  relay:
    extends: { file: services.yaml, service: haproxy }
    ports: ['127.0.0.1:${PORT:-8000}:8000']
    volumes: ['./haproxy/relay.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro']
    networks: [inside, outside]
  egress:
    extends: { file: services.yaml, service: egress }
networks:
  outside:
  inside:
    internal: true
    # Otherwise the host itself has an address here.
    driver_opts: { com.docker.network.bridge.inhibit_ipv4: 'true' }
volumes:
  data:
secrets:
  # Compose has no optional secret, so without a key this mounts an empty file that the server is not told of.
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
