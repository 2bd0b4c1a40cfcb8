#!/usr/bin/env bash
# check.sh SOURCE BUILD: installs the build, moves the tree, and uses it as another project would.
set -euo pipefail
source_dir=$1
build_dir=$2
# shellcheck source=tests/install/expect.sh
source "$source_dir/tests/install/expect.sh"

cmake --install "$build_dir" --prefix "$work/first" >/dev/null
prefix="$work/moved here"
mv first "$prefix"
cp -r "$source_dir/examples/quickstart" project
cmake -S project -B project/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build project/build >/dev/null

expect "$(project/build/quickstart)" "compiles: 2, memory hits: 1, disk hits: 0"
expect "$(project/build/quickstart)" "compiles: 0, memory hits: 1, disk hits: 2"
expect "$("$prefix/bin/cachectl" list)" "softmax"
expect "$("$prefix/bin/cachectl" config)" "moved here/libexec/jitkeep"
[[ -x $prefix/libexec/jitkeep/jitkeep-nvrtc ]]

ln -s "$prefix" plain # The shell would split pkg-config's words at the space.
read -ra flags < <(PKG_CONFIG_PATH=plain/lib/pkgconfig pkg-config --cflags --libs jitkeep)
cc -std=c99 -pedantic-errors "$source_dir/examples/from_c/main.c" "${flags[@]}" -o from_c
expect "$(LD_LIBRARY_PATH=plain/lib ./from_c)" "12 squared is 144"

library=$prefix/lib/libjitkeep.so
expect_nothing "the tree leads back to the checkout" "$(
  readelf -d "$library" "$prefix"/bin/* "$prefix"/libexec/jitkeep/* |
    cat - "$prefix"/lib/cmake/jitkeep/* | grep -F -e "$source_dir/" -e "$build_dir/" || true
)"
expect_nothing "the library exports symbols of others" \
  "$(nm -D --defined-only --extern-only "$library" | grep -Ev ' (_Z(T[ISV])?NK?7jitkeep|jitkeep_)' || true)"
expect_nothing "the library links a helper's library or the driver" \
  "$(ldd "$library" | grep -Ei 'libllvm|libmlir|librocksdb|libcuda|libnvrtc' || true)"
