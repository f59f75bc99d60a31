#!/bin/sh
# Draws the secrets of production and of training, which share none. It keeps those that exist.
set -eu
cd "$(dirname "$0")"
mkdir -p secrets
# The folder keeps other users out. The files are mounted one by one, and must be readable by the containers' users.
chmod 700 secrets
umask 022
cd secrets
mkdir -p production training

for name in training/infra_token training/admin_password training/server_password production/infra_token \
  production/agent_token production/admin_password production/server_password production/reader_password; do
  [ -s $name ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >$name
done

# FILE ROLE DATABASE
url() {
  [ -s "$1" ] || printf 'postgres://openenv_%s:%s@postgres/%s' "$2" "$(cat "$(dirname "$1")/$2_password")" "$3" >"$1"
}
url training/database_url server openenv
url production/database_url server openenv
url production/store_url server trajectories
url production/reader_url reader trajectories

for ours in production/*_token production/*_password; do
  for theirs in training/*_token training/*_password; do
    if [ "$(tr -d '[:space:]' <"$ours")" = "$(tr -d '[:space:]' <"$theirs")" ]; then
      echo "secrets/$ours and secrets/$theirs are the same. Delete one, and run this again." >&2
      exit 1
    fi
  done
done
echo "The secrets are in $PWD/production and $PWD/training."
[ ! -e postgres_password ] || echo "Those in $PWD itself are no longer read: see Upgrading from shared secrets in docs/deployment.md."
