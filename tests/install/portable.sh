#!/usr/bin/env bash
# portable.sh [CHECK...]: checks what `./dev package` made. `./dev test-packages` runs it.
set -euo pipefail
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=tests/install/expect.sh
source "$source_dir/tests/install/expect.sh"
# shellcheck source=tests/install/bare_system.sh
source "$source_dir/tests/install/bare_system.sh"

readonly dist=$source_dir/dist newest_python=3.15
tarball=$work/tarball
mkdir "$tarball"
tar --extract --strip-components=1 --file "$dist"/*-linux-x86_64.tar.gz -C "$tarball"

check_wheels() {
  python3 -m venv audit
  audit/bin/pip install --quiet auditwheel abi3audit
  audit/bin/abi3audit --strict "$dist"/*abi3*.whl
  local wheel package part
  for wheel in "$dist"/*.whl; do
    expect "$(audit/bin/auditwheel show "$wheel" | xargs)" "consistent with the following platform tag: manylinux_2_2"
    expect_nothing "it needs a later glibc" "$(audit/bin/auditwheel show "$wheel" | grep 'manylinux_2_29' || true)"
    expect_nothing "it is too large for PyPI" "$(find "$wheel" -size +100000000c)"
    python3 -m zipfile --extract "$wheel" "unpacked/${wheel##*/}"
    package=unpacked/${wheel##*/}/jitkeep
    for part in icu libhiredis libopenssl-static libstdcxx llvmdev mlir nanobind rocksdb spdlog; do
      expect "$(find "$package/share/doc/jitkeep/licenses" -type f)" "/$part/"
    done
    expect_nothing "a process would get names that are not ours" "$(
      nm -D --defined-only --extern-only --just-symbols "$package"/{_core*.so,lib/libjitkeep.so*,lib/jitkeep/libhiredis*} |
        grep -Ev '^(_Z(T[ISV])?NK?7jitkeep|jitkeep_|PyInit__core$)' || true
    )"
    diff --recursive --brief "$package/libexec" "$tarball/libexec"
  done
}

# With the oldest glibc and libstdc++ that the wheels allow, and with a later system.
check_bare_systems() {
  make_oldest_system oldest
  add_python oldest 3.11
  use_the_wheel oldest jax==0.7.1
  make_debian_11 debian
  add_python debian 3.11
  use_the_wheel debian jax==0.10.2
  add_python debian "$newest_python"
  use_the_wheel debian jax
  cp -r "$tarball" debian/opt/jitkeep
  expect "$(as_user debian /opt/jitkeep/bin/cachectl doctor)" "All is well"
}

# use_the_wheel ROOT JAX
use_the_wheel() {
  local root=$1 venv=/home/user/venv run
  rm -rf "${root:?}"/home/user/{venv,.cache} "$root/opt/wheels"
  "$root/opt/python/bin/python" -m pip download --quiet --dest "$root/opt/wheels" "$2" \
    --only-binary=:all: --platform manylinux_2_28_x86_64 --platform manylinux_2_27_x86_64 \
    --platform manylinux2014_x86_64
  cp "$dist"/*.whl "$root/opt/wheels"
  cp "$source_dir"/{examples/python/quickstart.py,tests/install/{jax_program,old_glibc}.py} "$root/opt"
  as_user "$root" /opt/python/bin/python -m venv "$venv"
  as_user "$root" $venv/bin/python -m pip install --quiet --no-index --find-links /opt/wheels jitkeep "$2"

  expect "$(as_user "$root" $venv/bin/python /opt/quickstart.py)" "compiles: 2, memory hits: 1, disk hits: 0"
  expect "$(as_user "$root" $venv/bin/python /opt/quickstart.py)" "compiles: 0, memory hits: 1, disk hits: 2"
  as_user "$root" $venv/bin/python /opt/old_glibc.py
  local stock
  stock=$(as_user "$root" $venv/bin/python /opt/jax_program.py)
  for run in "0 on disk" " 0 compiles"; do
    expect "$(as_user "$root" $venv/bin/cachectl run $venv/bin/python /opt/jax_program.py 2>log)" "$stock"
    expect "$(<log)" "$run"
  done
}

# The wheel has another LLVM, RocksDB and C++ runtime than CI's build.
check_python_suite() {
  python3 -m venv suite
  suite/bin/pip install --quiet "$dist"/*cp311*.whl --requirement "$source_dir/python/requirements-dev.txt"
  find "$source_dir/tests/python" -name 'test_*.py' -print0 |
    xargs -0 -n 1 -P "$(nproc)" suite/bin/python -m pytest -q
}

check_tarball() {
  cp -r "$source_dir/examples/quickstart" project
  cmake -S project -B project/build -G Ninja -DCMAKE_PREFIX_PATH="$tarball" >/dev/null
  cmake --build project/build >/dev/null
  expect "$(JITKEEP_DIR=$work/linked project/build/quickstart)" "compiles: 2, memory hits: 1"
}

# RocksDB 7.8 and 11 take turns at the store of 0.1.0, and each adds entries to it.
check_stores() {
  local builds=("$source_dir/build/release" "$tarball") count=10 turn store=$work/turns
  install -d -m 700 "$store"
  cp -r "$source_dir/tests/released/0.1.0/store-v1" "$store"
  chmod 700 "$store/store-v1"
  for turn in 1 2 3 4 5; do
    local build=${builds[turn % 2]}
    # A repair, which would hide that one cannot read the other's files, is reported.
    "$build/bin/cachectl" --dir "$store" verify --json >verified 2>reported
    expect "$(tr -d ' \n' <verified)" "{\"checked\":$count,\"problems\":[]}"
    expect_nothing "it was not read as it is" "$(<reported)"
    echo "func.func @f() -> i32 { %c = arith.constant $turn : i32  return %c : i32 }" >"$turn.mlir"
    "$build/bin/cachectl" --dir "$store" compile "$turn.mlir" >/dev/null
    ((++count))
    # A store that is killed leaves its log to the next, and one that ends leaves tables.
    ((turn > 2)) || pkill -KILL --full "jitkeep-store $store/"
    flock "$store/store-v1/lock" true
  done
}

check_sources() {
  local source
  git clone --quiet "$source_dir" clone
  for source in "$dist"/jitkeep-*[0-9].[0-9].tar.gz "git+file://$work/clone"; do
    rm -rf built "$JITKEEP_DIR"
    python3 -m venv built
    built/bin/pip install --quiet "$source"
    expect "$(built/bin/python "$source_dir/examples/python/quickstart.py")" "compiles: 2, memory hits: 1"
  done
}

# The README's two commands, in a root that has no compiler.
check_conda_build() {
  [[ -d debian ]] || make_debian_11 debian
  cp "$(command -v micromamba)" debian/usr/local/bin
  cp -L --parents /etc/{resolv.conf,hosts,ssl/certs/ca-certificates.crt} debian
  git clone --quiet "$source_dir" debian/home/user/source
  chown -R "$user_id" debian/home/user
  expect "$(as_user debian /home/user/source/dev demo)" "compiles"
  as_user debian /home/user/source/dev install /home/user/jitkeep >/dev/null
  rm -rf debian/home/user/source
  expect "$(as_user debian /home/user/jitkeep/bin/cachectl doctor)" "All is well"
}

(($# > 0)) || set -- wheels bare_systems python_suite tarball stores sources conda_build
for check; do
  "check_$check"
  echo "Passed: $check"
done
