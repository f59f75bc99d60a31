# The helpdesk and its server, on loopback and with known passwords. OPENENV_MODE picks the mode.
name: helpdesk
x-helpdesk: &helpdesk
  image: openenv-nest-helpdesk
  build: { context: ., args: { BASE: server }, additional_contexts: { server: 'service:server' } }
  user: '1000:1000'
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  tmpfs: [/tmp]
  cpus: 2
  mem_limit: 4g
  pids_limit: 1024
services:
  # Only built, as the base of the helpdesk's image.
  server:
    <<: *helpdesk
    image: openenv-nest
    build: { context: ../.., dockerfile: docker/Dockerfile }
    scale: 0
  openenv:
    <<: *helpdesk
    stop_grace_period: 30s
    # Each episode has its own namespaces, which Docker's own profiles and its masks on /proc forbid.
    security_opt:
      - no-new-privileges:true
      - seccomp=../../docker/sandbox-seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    mem_limit: 8g
    ports: ['127.0.0.1:${PORT:-8000}:8000']
    volumes: ['trajectories:/app/.openenv']
    depends_on: { app: { condition: service_healthy }, worker: { condition: service_started } }
    environment:
      OPENENV_MODE: ${OPENENV_MODE:-simulation}
      OPENENV_ALLOWED_HOSTS: localhost,127.0.0.1
      OPENENV_INFRA_TOKEN: ${OPENENV_INFRA_TOKEN:-}
      SEED_DATABASE_URL: postgres://trainer:trainer@postgres/seed
      APP_URL: http://app:3000
  # The live application, which only production calls.
  app:
    <<: *helpdesk
    working_dir: /app/helpdesk/app
    command: [node, dist/main.js]
    volumes: ['uploads:/app/helpdesk/app/uploads']
    ports: ['127.0.0.1:${APP_PORT:-3000}:3000']
    depends_on: { postgres: { condition: service_healthy }, redis: { condition: service_started } }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:3000/auth/me')"]
      interval: 2s
      retries: 30
    environment: &application
      PORT: '3000'
      DATABASE_URL: postgres://helpdesk:helpdesk@postgres/helpdesk
      REDIS_URL: redis://redis
      JWT_SECRET: ${JWT_SECRET:-demo}
      SMTP_URL: ${SMTP_URL:-smtp://127.0.0.1:25}
      PAYMENTS_URL: ${PAYMENTS_URL:-}
  worker:
    <<: *helpdesk
    command: [node, helpdesk/app/dist/worker.js]
    depends_on: { app: { condition: service_healthy } }
    healthcheck: { disable: true }
    environment: *application
  redis:
    <<: *helpdesk
    command: [redis-server, --protected-mode, 'no', --save, '']
    healthcheck: { disable: true }
  postgres:
    image: postgres:17.11-trixie
    user: '999:999'
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    cpus: 2
    mem_limit: 2g
    pids_limit: 1024
    tmpfs: [/tmp, '/var/run/postgresql:uid=999,gid=999']
    volumes: ['postgres:/var/lib/postgresql/data', './roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro']
    ports: ['127.0.0.1:54329:5432']
    command: [postgres, -c, max_connections=200]
    environment:
      # roles.sql takes this password away.
      POSTGRES_PASSWORD: first-start
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 1s
      retries: 60
volumes:
  postgres:
  trajectories:
  uploads:
