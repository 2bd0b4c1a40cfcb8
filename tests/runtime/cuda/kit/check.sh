#!/usr/bin/env bash
# check.sh BUILD CUDA_INCLUDE: makes the kit, moves it, and uses it as a GPU host would.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --component gpu-kit --prefix "$work/made" >/dev/null
mv "$work/made" "$work/moved here"
cd "$work/moved here"
cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=ON -DCUDA_INCLUDE="$2" >/dev/null
cmake --build build
ctest --test-dir build --output-on-failure --no-tests=error
