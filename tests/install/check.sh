#!/usr/bin/env bash
# check.sh SOURCE BUILD: installs the build, moves the tree, and uses it as another project would.
set -euo pipefail
source_dir=$1
build_dir=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

expect() {
  [[ $1 == *"$2"* ]] || { printf 'expected "%s" in:\n%s\n' "$2" "$1" && exit 1; }
}

expect_nothing() {
  [[ -z $2 ]] || { printf '%s:\n%s\n' "$1" "$2" && exit 1; }
}

cmake --install "$build_dir" --prefix "$work/first" >/dev/null
prefix="$work/moved here"
mv first "$prefix"
cp -r "$source_dir/examples/quickstart" project
cmake -S project -B project/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build project/build >/dev/null

unset "${!JITKEEP_@}"
export JITKEEP_DIR=$work/cache
expect "$(project/build/quickstart)" "compiles: 2, memory hits: 1, disk hits: 0"
expect "$(project/build/quickstart)" "compiles: 0, memory hits: 1, disk hits: 2"
expect "$("$prefix/bin/cachectl" list)" "softmax"
expect "$("$prefix/bin/cachectl" config)" "moved here/libexec/jitkeep"
[[ -x $prefix/libexec/jitkeep/jitkeep-nvrtc ]]

library=$prefix/lib/libjitkeep.so
expect_nothing "the tree leads back to the checkout" "$(
  readelf -d "$library" "$prefix"/bin/* "$prefix"/libexec/jitkeep/* |
    cat - "$prefix"/lib/cmake/jitkeep/* | grep -F -e "$source_dir/" -e "$build_dir/" || true
)"
expect_nothing "the library exports symbols of others" \
  "$(nm -D --defined-only "$library" | grep -Ev ' _Z(T[ISV])?NK?7jitkeep' || true)"
expect_nothing "the library links a helper's library or the driver" \
  "$(ldd "$library" | grep -Ei 'libllvm|libmlir|librocksdb|libcuda|libnvrtc' || true)"
