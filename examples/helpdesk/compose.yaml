# A throwaway PostgreSQL on loopback. The application's migrations fill it.
name: helpdesk
services:
  postgres:
    image: postgres:17
    ports: ['127.0.0.1:54329:5432']
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_DB: helpdesk
      POSTGRES_PASSWORD: helpdesk
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 1s
      retries: 60
