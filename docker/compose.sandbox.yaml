# One server with bubblewrap and Python, by default for the `code` environment. It has no capability and is not root.
name: openenv-sandbox
services:
  openenv:
    extends: { file: compose.yaml, service: openenv }
    image: openenv-nest-sandbox
    build: { target: sandbox }
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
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
volumes:
  data:
secrets:
  model_api_key: { file: '${OPENENV_MODEL_API_KEY_FILE:-/dev/null}' }
