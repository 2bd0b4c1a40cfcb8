# shellcheck shell=bash disable=SC2034
# What ./dev needs of the system; environment.yml has the same from conda-forge. Each entry
# is a Debian 12 package, then how to find its content on any system.

readonly build_packages=(
  'g++ command c++'
  'cmake command cmake'
  'ninja-build command ninja'
  'pkg-config command pkg-config'
  'ccache optional'
  'mold optional'
  'llvm-22-dev llvm_library libLLVMCore.a'
  'libmlir-22-dev llvm_library libMLIRIR.a'
  'zlib1g-dev header zlib.h'
  'librocksdb-dev header rocksdb/version.h'
  'libhiredis-dev header hiredis/hiredis.h'
  'libssl-dev header openssl/ssl.h'
  'libxxhash-dev header xxhash.h'
  'libzstd-dev header zstd.h'
  'libspdlog-dev header spdlog/version.h'
  'libcli11-dev header CLI/Version.hpp'
  'nlohmann-json3-dev header nlohmann/json_fwd.hpp'
  'libboost-dev header boost/version.hpp'
  'libicu-dev header unicode/ucnv.h'
  'libdnnl-dev header oneapi/dnnl/dnnl_version.h'
  'libgtest-dev header gtest/gtest.h'
  'libgmock-dev header gmock/gmock.h'
  'librapidcheck-dev header rapidcheck.h'
  'libbenchmark-dev header benchmark/benchmark.h'
)

readonly test_packages=(
  'redis-server command redis-server'
  'openssl command openssl'
  'bindfs optional'
  'fuse3 optional'
  'valgrind optional'
)

readonly python_packages=(
  'python3-dev command python3-config'
  'python3-venv command python3'
)

readonly packaging_packages=(
  'dpkg-dev command dpkg-shlibdeps'
  'file command file'
)

readonly sanitizer_packages=(
  'clang-22 command clang++-22'
  'libclang-rt-22-dev optional'
)

readonly lint_packages=(
  'clang-format-22 command clang-format-22'
  'clang-tidy-22 command clang-tidy-22'
  'shellcheck command shellcheck'
)

readonly cuda_wheels=(
  nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88
  nvidia-cuda-cccl==13.0.85 nvidia-nvjitlink==13.0.88
)
readonly cuda_12_wheels=(
  nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-cccl-cu12==12.9.27
  nvidia-cuda-nvcc-cu12==12.9.86 nvidia-nvjitlink-cu12==12.9.86
)

has_optional() { true; }
has_command() { command -v "$1"; }
has_header() { echo "#include <$1>" | "${CXX:-c++}" -std=c++20 -E -x c++ -; }

has_llvm_library() {
  local config
  config=$(command -v llvm-config-22 || command -v llvm-config-21 || command -v llvm-config) &&
    [[ $("$config" --version) == 2[12].* && -f $("$config" --libdir)/$1 ]]
}

on_debian_12() {
  grep -qsx ID=debian /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

can_use_sudo() { has_command sudo >/dev/null && { id -nG | grep -qw sudo || sudo -nl &>/dev/null; }; }

# False once the packages come from conda-forge.
can_use_apt() {
  [[ -z ${conda_prefix:-} ]] && on_debian_12 && { ((EUID == 0)) || can_use_sudo; }
}

has_package() {
  local package probe subject
  read -r package probe subject <<<"$1"
  if can_use_apt; then
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]]
  else
    "has_$probe" "$subject" &>/dev/null
  fi
}

# need ENTRY...: where apt can be used, installs those that are missing. Elsewhere, lists them and stops.
need() {
  local entry missing=()
  for entry in "$@"; do has_package "$entry" || missing+=("${entry%% *}"); done
  ((${#missing[@]} > 0)) || return 0
  if ! can_use_apt; then
    echo "dev: please install what Debian 12 has in these packages: ${missing[*]}" >&2
    exit 1
  fi
  install_packages "${missing[@]}" >&2
}

install_packages() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "dev: installing with apt-get: $*"
  "${apt[@]}" update
  "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null || {
    echo "dev: apt-get failed. LLVM 22 is in bookworm-security, which apt's sources must list."
    exit 1
  }
}
