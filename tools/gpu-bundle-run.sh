#!/usr/bin/env bash
# Usage: run.sh [OUTPUT_DIR]
# Tests and benchmarks the CUDA backend. It needs an NVIDIA driver and the CUDA 13 toolkit.
# Each step has a time limit, and the limits add up to less than 8 minutes.
set -uo pipefail
bundle=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-gpu-results}" && out=$(cd "${1:-gpu-results}" && pwd) || exit 1
programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
tar -C "$programs" -xzf "$bundle/programs.tar.gz" || exit 1

toolkit=${CUDA_HOME:-/usr/local/cuda}
libraries=$programs/lib:$toolkit/lib64:$toolkit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
launcher=()
if ! LD_LIBRARY_PATH=$libraries "$programs/bin/batchbayes" --version >/dev/null 2>&1; then
  # This system's C or C++ library is older than the one that the bundle was built with.
  launcher=("$programs/glibc/ld.so" --library-path "$programs/glibc:$libraries")
fi
export BATCHBAYES_TEST_ROOT=$bundle/data CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES-0}

steps=()
status=0
record() { steps+=("$1|$2"); }

# step NAME SECONDS COMMAND...
step() {
  local name=$1 seconds=$2
  echo "== $name" >&2
  timeout --kill-after=2 "$seconds" "${@:3}" >"$out/$name.log" 2>&1
  case $? in
  0) record "$name" passed ;;
  124 | 137) record "$name" "FAILED: over $seconds s" && status=1 ;;
  *) record "$name" "FAILED: see $name.log" && status=1 && tail -n 25 "$out/$name.log" ;;
  esac
}

with_libraries=(env "LD_LIBRARY_PATH=$libraries")
conformance=("${launcher[@]}" "$programs/bin/conformance" --target=cuda)

sanitize() {
  local sanitizer tool cases='*Shapes*d37_k3:*Shapes*d5_k7:*SkipsMissingValuesIn*:Logistic.Stop*'
  cases+=':Tensor.Small*'
  sanitizer=$(PATH=$PATH:$toolkit/bin command -v compute-sanitizer)
  for tool in racecheck synccheck memcheck; do
    if [[ -z $sanitizer ]]; then
      record $tool "skipped: no compute-sanitizer"
      continue
    fi
    [[ $tool != memcheck ]] || cases+=':*LinearScoresOfMany*:*WideScatter*:DeviceMemory.*:Discrete.Every*'
    step $tool 28 "${with_libraries[@]}" "$sanitizer" --tool $tool --error-exitcode 1 \
      --kernel-name kns=batchbayes "${conformance[@]}" "--gtest_filter=$cases"
  done
}

measure() {
  local peer=()
  if timeout 15 python3 -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
    step pytorch 40 env "PYTHONPATH=$bundle" python3 -m bench.torch_gpu "$out/pytorch.json"
    [[ ! -s $out/pytorch.json ]] || peer=("--pytorch=$out/pytorch.json")
  else
    record pytorch "skipped: no PyTorch with CUDA"
  fi
  step benchmarks 160 "${with_libraries[@]}" "${launcher[@]}" "$programs/bin/bench_gpu" \
    "${peer[@]}" "--table=$out/table.txt" --benchmark_min_time=0.1 --benchmark_repetitions=3 \
    "--benchmark_out=$out/benchmarks.json"
}

rm -f "$out"/{table.txt,pytorch.json}
timeout --kill-after=2 15 "${with_libraries[@]}" "${launcher[@]}" "$programs/bin/batchbayes" \
  devices --json >"$out/devices.json"
if grep -q '"compute_capability"' "$out/devices.json"; then
  step conformance 105 "${with_libraries[@]}" "${conformance[@]}" '--gtest_filter=-Tensor.*' \
    "--gtest_output=json:$out/conformance.json"
  if grep -m 1 '"compute_capability"' "$out/devices.json" | grep -q ': 7[0-9],'; then
    record tensor "skipped: the card is too old"
  else
    step tensor 60 "${with_libraries[@]}" "${conformance[@]}" --gpu-kernels=tensor \
      '--gtest_filter=-Discrete.*:Metrics.*:Tune.*' "--gtest_output=json:$out/tensor.json"
  fi
  sanitize
  measure
else
  record gpu "FAILED: none can be used, so nothing ran"
  status=1
fi

separator='{'
for entry in "${steps[@]}"; do
  printf '%s\n  "%s": "%s"' "$separator" "${entry%%|*}" "${entry#*|}"
  separator=,
done >"$out/summary.json"
printf '\n}\n' >>"$out/summary.json"

echo
grep -E '"(name|problem|cuda_problem)": "' "$out/devices.json" | sed 's/^ *//'
for entry in "${steps[@]}"; do printf '%-12s %s\n' "${entry%%|*}" "${entry#*|}"; done
[[ ! -s $out/table.txt ]] || cat "$out/table.txt"
echo "The logs and JSON files are in $out"
exit $status
