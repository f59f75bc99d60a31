#!/bin/sh
# Compiles the application, with this repository's packages, unless that has been done since its last change.
set -eu
cd "$(dirname "$0")/app"
[ -f dist/main.js ] && [ -z "$(find src -newer dist/main.js)" ] || ../../../node_modules/.bin/tsc --noCheck
