#!/usr/bin/env bash
# Runs the benchmark as a user would. usage: command_line.sh BENCH EXPECTED_CSV
set -euo pipefail
bench=$1 expected=$2

# expect STATUS PATTERN ARGUMENT...: the run ends with this status, and prints this pattern.
expect() {
  local status=0 output
  output=$("$bench" --size small "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $output =~ $2 ]] && return
  printf 'bench %s: wanted status %s and /%s/, got %s and:\n%s\n' "${*:3}" "$1" "$2" "$status" "$output"
  exit 1
}

heading=workload,size,form,executor,threads,ms,by_hand_ms,bytes,error
numbers='[0-9.]+,[0-9.]*,[1-9][0-9]*,[0-9.e+-]+'
expect 0 "^$heading
fit,small,scalar,,1,$numbers
fit,small,scalar,,2,$numbers
max,small,scalar,,1,$numbers
max,small,scalar,,2,$numbers\$" --csv --form scalar --workload fit,max --threads 1,2
expect 0 'pendulum.*Geometric means.*one thread +9 ' --form scalar --threads 1,2
expect 0 '--executor' --help

# Adept is optional. Where it was built in, its ten results must be right too.
if [[ $("$bench" --size small --form adept --workload max 2>&1) != *'not installed'* ]]; then
  expect 0 'scalar +1 +adept +10 ' --form scalar,adept --threads 1
fi

wrong=$(mktemp)
trap 'rm -f "$wrong"' EXIT
sed 's/^max,small,1003,0.9995468/max,small,1003,0.9995469/' "$expected" >"$wrong"
expect 1 'WRONG.*max is wrong in form scalar' --form scalar --workload max --expected "$wrong"

expect 2 "'huge' is unknown; choose from small, cpu, gpu" --size huge
expect 2 "'mix' is unknown; choose from max, cfl" --workload max,mix
expect 2 "'vector' is unknown; choose from scalar" --form vector
expect 2 "--executor 'abacus'" --executor abacus
expect 2 'empty item' --workload max,
expect 2 'pendulum has no size gpu' --size gpu --workload pendulum
expect 2 "'0' is not a whole number" --threads 0
expect 2 "'2x' is not a whole number" --threads 1,2x
expect 2 'frobnicate' --frobnicate
expect 2 'threads' --threads
expect 2 "'max' is not an option" max
