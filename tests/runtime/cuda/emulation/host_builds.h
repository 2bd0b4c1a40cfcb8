#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "device_code.h"
#include "support/encoding/digest.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {

/// The host's builds of the CUDA C++ in a cache directory: the very text that NVRTC was given.
/// A source must need no header or macro but the prelude.
class HostBuilds {
 public:
  explicit HostBuilds(std::filesystem::path cache) : cache_(std::move(cache)) {}

  /// On a miss, builds all that the cache has gained, in one run of the compiler.
  emulation::Kernel kernel(std::string_view cubin, const std::string& symbol);

  /// Each traced function's source that it has seen, and the architectures that it was compiled
  /// for.
  const auto& generated() const { return generated_; }

 private:
  struct Build {
    std::size_t library;
    std::string prefix;  ///< Of its kernels' symbols.
  };

  void build_new_entries();

  std::filesystem::path cache_;
  TemporaryDirectory work_;
  std::map<std::string, std::set<std::string>> generated_;
  std::vector<void*> libraries_;
  std::map<Digest, Build> by_source_;
  std::map<Digest, Build> by_cubin_;
};

}  // namespace jitkeep::test
