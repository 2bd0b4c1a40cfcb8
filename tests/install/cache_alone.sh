#!/usr/bin/env bash
# The cache builds and passes its tests in a tree that has no compiler and no runtime.
set -euo pipefail
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tests/install/expect.sh
source "$source_dir/tests/install/expect.sh"

mkdir -p tree/tests
cd tree
cp -r "$source_dir"/{CMakeLists.txt,CMakePresets.json,cmake,include,support,policies,cache,docs} .
cp -r "$source_dir"/tests/{CMakeLists.txt,helpers,support,policies,cache} tests

# With the release build's preset, ccache has the objects.
cmake --preset release --log-level=WARNING >/dev/null
cmake --build --preset release
ctest --preset release --parallel "$(nproc)" "$@"
