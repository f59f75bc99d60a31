# One server with bubblewrap and Python, by default for the `code` environment. It has no capability and is not root.
name: openenv-sandbox
services:
  openenv:
    extends: { file: compose.yaml, service: openenv }
    image: openenv-nest-sandbox
    build: { target: sandbox }
    security_opt:
      # Docker's own profiles forbid user namespaces, and mounts inside them.
      - seccomp=./sandbox-seccomp.json
      - apparmor=unconfined
      # The kernel gives a sandbox its own /proc only if no part of the container's is masked.
      - systempaths=unconfined
    # For all sandboxes together.
    mem_limit: ${MEMORY:-8g}
    pids_limit: 8192
    environment:
      OPENENV_ENVIRONMENT: ${OPENENV_ENVIRONMENT:-code}
      OPENENV_CODE_TASKS: ${OPENENV_CODE_TASKS:-}
  relay:
    extends: { file: compose.yaml, service: relay }
  egress:
    extends: { file: compose.yaml, service: egress }
networks:
  outside:
  inside:
    internal: true
    # Otherwise the host itself has an address here.
    driver_opts: { com.docker.network.bridge.inhibit_ipv4: 'true' }
volumes:
  data:
secrets:
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
