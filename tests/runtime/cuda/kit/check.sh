#!/usr/bin/env bash
# check.sh BUILD DOUBLE: makes the kit, moves it, and runs it with the double for a driver.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cmake --install "$1" --component gpu-kit --strip --prefix "$work/made" >/dev/null
mv "$work/made" "$work/moved here"
(($(du --summarize --block-size=1M "$work" | cut -f1) <= 40))

# The double's figures miss their targets, and without the emulation it computes nothing.
LD_LIBRARY_PATH=$2 GTEST_FILTER='Kernels.AVariableKeeps*' "$work/moved here/run" 40 \
  | tee "$work/output" || true
for line in 'a warm launch' 'a disk hit' 'host memory under' 'device memory, of our' 'PASSED  ] [1-9]'; do
  grep --quiet "$line" "$work/output"
done
