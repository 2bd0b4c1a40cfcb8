# All that builds and tests jitkeep on any Linux. ./dev installs it where Debian's packages are not to be had.
name: jitkeep
channels: [conda-forge, nodefaults]
dependencies:
  # Tools. What is built against this sysroot runs on glibc 2.28.
  - gcc=14
  - gxx=14
  - sysroot_linux-64=2.28
  - binutils
  - ccache
  - cmake>=3.25
  - mold
  - ninja
  - patchelf>=0.19
  - pkg-config
  - pip
  - python=3.11
  - python-build
  # The product
  - cli11
  - icu
  - libboost-headers
  - libhiredis>=1.3
  - libopenssl-static
  - mlir=21
  - nlohmann_json
  - rocksdb=11
  - spdlog
  - xxhash
  - zlib
  - zstd
  # Examples and tests
  - benchmark
  - gmock
  - gtest
  - onednn
  - rapidcheck
  - valkey-server
