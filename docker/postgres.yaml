# The database of the production and cluster files.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [store]
    volumes: ['postgres:/var/lib/postgresql/data']
    secrets: [postgres_password]
    environment:
      POSTGRES_USER: openenv
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=openenv]
      interval: 5s
      retries: 20
