#!/bin/sh
# Makes .venv, with the Python packages that the system tests, the linters and the benchmark need.
# Usage: python-env.sh [REQUIREMENTS FOLDER]
set -eu
cd "$(dirname "$0")/.."
requirements=${1:-test/python/requirements.txt}
venv=${2:-.venv}
cmp -s "$requirements" "$venv/requirements.txt" && exit 0
python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check --requirement "$requirements"
cp "$requirements" "$venv/requirements.txt"
