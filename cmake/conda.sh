# shellcheck shell=bash disable=SC2154
# For ./dev: dependencies from conda-forge, under build/ and without root.

# That of the oldest systems with glibc 2.28. It is only linked against: see Portable.cmake.
readonly oldest_libstdcxx=$root/build/libstdcxx/lib

run_conda() {
  local program output
  program=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1) || true
  [[ -n $program ]] || {
    echo "dev: this takes packages from conda-forge. Install micromamba, mamba or conda; none needs root." >&2
    exit 1
  }
  # With --quiet, micromamba would fail without a word.
  output=$("$program" "$@" --yes 2>&1) || { tail -n 20 <<<"$output" >&2 && exit 1; }
}

# conda_packages FOLDER PACKAGE...
conda_packages() {
  [[ -s $1/conda-meta/history ]] ||
    run_conda create --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# From here on, all tools and libraries are those of environment.yml.
use_conda() {
  [[ -z ${conda_prefix:-} ]] || return 0
  conda_prefix=$root/build/conda
  if ! cmp -s "$root/environment.yml" "$conda_prefix/environment.yml"; then
    echo "dev: installing environment.yml in build/conda" >&2
    rm -rf "$conda_prefix"
    run_conda env create --prefix "$conda_prefix" --file "$root/environment.yml"
    cp "$root/environment.yml" "$conda_prefix"
  fi
  conda_packages "${oldest_libstdcxx%/lib}" --no-deps libstdcxx-ng=7.5.0
  # Those of an environment that is active would bring in its libraries.
  unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS CMAKE_ARGS PKG_CONFIG_PATH
  export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix
  export CC=$conda_prefix/bin/cc CXX=$conda_prefix/bin/c++
}

wants_conda() {
  [[ ${DEV_PACKAGES:-} != conda ]] || return 0
  ! grep -qsF "$root/build/conda/" "$root/build/release/CMakeCache.txt" || return 0
  ! can_use_apt || return 1
  local entry
  for entry in "${build_packages[@]}"; do has_package "$entry" || return 0; done
  return 1
}
