#!/bin/sh
# Draws the secrets of the production and cluster files. It keeps those that exist.
set -eu
cd "$(dirname "$0")"
mkdir -p secrets
# The folder keeps other users out. The files are mounted one by one, and must be readable by the containers' users.
chmod 700 secrets
umask 022
for name in infra_token agent_token postgres_password; do
  [ -s "secrets/$name" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"secrets/$name"
done
[ -s secrets/database_url ] || printf 'postgres://openenv:%s@postgres/openenv' "$(cat secrets/postgres_password)" >secrets/database_url
echo "The secrets are in $PWD/secrets."
