#!/usr/bin/env bash
# Usage: pack-gpu-bundle.sh BUILD_DIR BUNDLE_DIR
set -euo pipefail
build=$1
bundle=$2
source_dir=$(dirname "$0")/..
limit_mib=50

if [[ ! -e $build/lib/libbatchbayes_cuda.so ]]; then
  echo "The build has no CUDA module; install the CUDA 13 toolkit and build again." >&2
  exit 1
fi

rm -rf "$bundle"
mkdir -p "$bundle"/{bench,bin,lib,glibc,data/tests}
cp "$build"/bin/{batchbayes,conformance,bench_gpu} "$bundle/bin/"
cp "$build/lib/libbatchbayes_cuda.so" "$bundle/lib/"
cp -r "$source_dir/datasets" "$bundle/data/"
cp -r "$source_dir/tests/hard-cases" "$bundle/data/tests/"
cp "$source_dir"/bench/torch_{gpu,models}.py "$bundle/bench/"
cp "$source_dir/tools/gpu-bundle-run.sh" "$bundle/run.sh"

# Every library but NVIDIA's. Those of the compiler and of C go apart, for run.sh to use only on a
# system whose own are too old.
ldd "$build"/bin/{batchbayes,conformance,bench_gpu} "$build/lib/libbatchbayes_cuda.so" |
  awk '$2 == "=>" { print $1, $3 } $1 ~ /^\/.*ld-linux/ { print "ld.so", $1 }' | sort -u |
  while read -r name path; do
    case $name in
    libcu* | libnv*) ;;
    ld.so | libc.so* | libm.so* | libdl.so* | librt.so* | libpthread.so* | libstdc++* | libgcc_s*)
      cp -L "$path" "$bundle/glibc/$name"
      ;;
    *) cp -L "$path" "$bundle/lib/$name" ;;
    esac
  done
strip --strip-unneeded "$bundle"/bin/* "$bundle"/lib/libbatchbayes*

# OpenBLAS alone is 35 MiB, so the libraries travel compressed.
tar -C "$bundle" -czf "$bundle/programs.tar.gz" bin lib glibc
rm -r "${bundle:?}"/{bin,lib,glibc}

size_mib=$(du -sm --apparent-size "$bundle" | cut -f1)
if ((size_mib > limit_mib)); then
  echo "$bundle is $size_mib MiB, over the limit of $limit_mib MiB." >&2
  exit 1
fi
echo "$bundle is $size_mib MiB. Copy it to a machine with a GPU, and run its run.sh."
