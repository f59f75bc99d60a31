#!/bin/sh
# Makes .venv, with the Python packages that the system tests and the benchmark run against.
set -eu
cd "$(dirname "$0")/.."
cmp -s test/python/requirements.txt .venv/requirements.txt && exit 0
python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check --requirement test/python/requirements.txt
cp test/python/requirements.txt .venv/requirements.txt
