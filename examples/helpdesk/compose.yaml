# A PostgreSQL for trying the example, on loopback and with known passwords. The application's migrations fill it.
name: helpdesk
services:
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
    volumes: ['data:/var/lib/postgresql/data', './roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro']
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
  data:
