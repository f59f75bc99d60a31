#!/bin/sh
# Serves the helpdesk, on SEED_DATABASE_URL in simulation and DATABASE_URL in production. With neither, on a PostgreSQL from compose.
set -eu
here=$(dirname "$0")
if [ -z "${SEED_DATABASE_URL:-}${DATABASE_URL:-}" ]; then
  docker compose --file "$here/compose.yaml" up --detach --wait
  export SEED_DATABASE_URL=postgres://trainer:trainer@127.0.0.1:54329/seed
  export DATABASE_URL=postgres://helpdesk:helpdesk@127.0.0.1:54329/helpdesk
fi
exec node "$here/../../dist/cli/main.js" serve "$here/environment.ts" "$@"
