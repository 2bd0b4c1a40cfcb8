#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "support/bytes.h"
#include "support/encoding/digest.h"
#include "support/process/fork_safety.h"

namespace jitkeep::gpu {

/// For each request, the lists of header lookups that its binaries in memory were made with. A
/// binary's key cannot be computed without its list. Thread-safe.
class LookupIndex {
 public:
  using List = std::shared_ptr<const std::string>;

  static constexpr ByteCount kBytesPerList{192};

  /// The list stays in the index while anyone holds it. It must not outlive the index.
  List add(const Digest& request, std::string lookups);

  std::vector<List> of(const Digest& request);

 private:
  void forget_dead_lists(const Digest& request);

  Mutex mutex_;
  std::unordered_multimap<Digest, std::weak_ptr<const std::string>> lists_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep::gpu
