#!/usr/bin/env bash
# Usage: fuzz.sh SECONDS [FORMAT...]
# An input that finds a fault is left in tests/fuzz/inputs, where the unit tests replay it.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
formats=("${@:2}")
((${#formats[@]})) || formats=(csv npy svm model stats)

BATCHBAYES_FUZZ_SCRATCH=$(mktemp -d)
export BATCHBAYES_FUZZ_SCRATCH
trap 'rm -r "$BATCHBAYES_FUZZ_SCRATCH"' EXIT

for format in "${formats[@]}"; do
  corpus=build/fuzz/corpus/$format
  mkdir -p "$corpus"
  find tests/files tests/fuzz/inputs -name "*.$format" -o -name "$format-*" | xargs cp -t "$corpus"
  BATCHBAYES_FUZZ_FORMAT=$format build/fuzz/bin/fuzzer "$corpus" -max_total_time="$seconds" \
    -max_len=4096 -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
    -artifact_prefix="tests/fuzz/inputs/$format-"
done
