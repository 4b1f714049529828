#!/usr/bin/env bash
# Lint, type-check and package the extension, then test the package in a real VS Code.
#
#     ci.sh PYTHON
#
# PYTHON has fxhost, ward and debugpy. Chromium (from Debian) and code-server (from conda-forge) are
# installed if they are missing; set CHROMIUM or CODE_SERVER (a conda prefix) to use your own.
set -euo pipefail

version=4.114.0
python=$(command -v "${1:?usage: ci.sh PYTHON}") || { echo "There is no $1." >&2; exit 2; }
# A virtual environment's interpreter is a link, which must not be followed.
PYTHON=$(realpath --no-symlinks "$python")
CODE_SERVER=${CODE_SERVER:-${XDG_CACHE_HOME:-$HOME/.cache}/fxhost-code-server-$version}
cd "$(dirname "$0")"

if [ -z "${CHROMIUM:-}" ] && ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=300 \
    --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
if ! compgen -G "$CODE_SERVER/conda-meta/code-server-*.json" >/dev/null; then
  micromamba create --yes --quiet --prefix "$CODE_SERVER" --channel conda-forge "code-server=$version"
fi
CHROMIUM=${CHROMIUM:-$(command -v chromium)}
export PYTHON CHROMIUM CODE_SERVER

npm run --silent package
npm run --silent lint
exec node --test-reporter=spec dist/test/explorer.test.js
