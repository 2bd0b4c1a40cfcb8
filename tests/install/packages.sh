#!/usr/bin/env bash
# Uses as a new user would: the .deb of `./dev package debian`, the wheel that `./dev test-jax` built
# for this system, and the sources through FetchContent.
set -euo pipefail
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tests/install/expect.sh
source "$source_dir/tests/install/expect.sh"

python3 -m venv venv
venv/bin/pip install --quiet "$source_dir"/build/jax-oldest/wheels/*.whl
cp "$source_dir/examples/python/quickstart.py" .
expect "$(venv/bin/python quickstart.py)" "compiles: 2, memory hits: 1, disk hits: 0"
expect "$(venv/bin/python quickstart.py)" "compiles: 0, memory hits: 1, disk hits: 2"
expect "$(venv/bin/cachectl list)" "softmax"
expect "$(venv/bin/cachectl run venv/bin/python -c pass 2>&1)" "no adapter ran in python itself"

# The loader takes this for a library that the system lacks.
sed -i 's/libhiredis[.]so/libhiradis.so/' venv/lib/python*/site-packages/jitkeep/lib/libjitkeep.so*
expect "$(venv/bin/python -c 'import jitkeep' 2>&1 || true)" "apt-get install libhiradis"

dpkg-deb --extract "$source_dir"/dist/*.deb deb
expect "$(deb/usr/bin/cachectl list)" "softmax"
expect "$(dpkg-deb --field "$source_dir"/dist/*.deb Depends)" "librocksdb"
expect_nothing "the package has parts of the tests or of the wheel" \
  "$(find deb -name '*gtest*' -o -name '_core*')"

mkdir project
cat >project/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
include(FetchContent)
FetchContent_Declare(jitkeep SOURCE_DIR "$source_dir")
FetchContent_MakeAvailable(jitkeep)
add_executable(quickstart "$source_dir/examples/quickstart/main.cpp")
target_link_libraries(quickstart PRIVATE jitkeep::jitkeep)
END
cmake -S project -B project/build -G Ninja \
  -DJITKEEP_PREBUILT_WORKERS="$source_dir/build/release/libexec/jitkeep" >/dev/null
GLIBC_TUNABLES=glibc.malloc.hugetlb=1 cmake --build project/build --target quickstart >/dev/null
expect "$(JITKEEP_DIR=$work/other project/build/quickstart)" "compiles: 2, memory hits: 1"
echo "The wheel, the .deb and FetchContent work."
