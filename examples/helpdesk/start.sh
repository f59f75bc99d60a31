#!/bin/sh
# Serves the helpdesk, on SEED_DATABASE_URL in simulation and DATABASE_URL in production. With neither, on a PostgreSQL from compose.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
if [ -z "${SEED_DATABASE_URL:-}${DATABASE_URL:-}${APP_URL:-}" ]; then
  docker compose --file "$here/compose.yaml" up --detach --wait postgres
  export SEED_DATABASE_URL=postgres://trainer:trainer@127.0.0.1:54329/seed
  export DATABASE_URL=postgres://helpdesk:helpdesk@127.0.0.1:54329/helpdesk
fi
"$here/build.sh"
mode=$(echo "${OPENENV_MODE:-} $*" | tr '[:upper:]' '[:lower:]')
case "$mode" in
  *--mode[\ =]simulation*) ;;
  # With no live application to call, one is started beside the server.
  *production*) [ -n "${APP_URL:-}" ] || exec node "$here/production.js" "$@" ;;
esac
exec node "$root/dist/cli/main.js" serve "$here/environment.ts" "$@"
