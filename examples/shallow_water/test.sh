#!/usr/bin/env bash
# Runs a small search, and checks what it prints and draws. usage: test.sh COMMAND...
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$@" --size 24 --runs 3 | tee log
grep -q '^  passed: ' log
awk '/falls from/ { lower = $(NF - 1) < 0.9 * $(NF - 4) } END { exit !lower }' log
[[ $(head -c 4 shallow_water.png) == ?PNG ]]
