#pragma once

#include <optional>
#include <vector>

#include "cache/tiered_cache.h"
#include "runtime/traced/general/general_graphs.h"

namespace jitkeep {

struct TracedRequest;

/// The kernel for a traced graph: its own, or a general one.
struct Selection {
  Digest key;
  Recipe::Object kernel{};

  // Of a general one.
  GeneralGraphs::Pointer general{};
  std::vector<std::int64_t> lengths{};
  std::vector<std::size_t> captures{};  ///< The trace's, in the order that it takes them.
};

/// A function's first graph gets its own kernel. When a later one differs only in its numbers, the
/// two are generalised, and that kernel serves all that match. Thread-safe.
class KernelSelector {
 public:
  explicit KernelSelector(TieredCache& cache);

  /// One that is in memory. It gives no `kernel`, and counts no hit.
  std::optional<Selection> find(const TracedRequest& request);
  /// It compiles only if no tier has a kernel that serves.
  Selection obtain(TracedRequest& request);
  Selection obtain_own(TracedRequest& request);

  void clear(const std::string& function) { graphs_.clear(function); }

 private:
  class Search;

  /// Empty if there is none.
  static std::string_view obstacle_in(const TracedRequest& request);

  TieredCache& cache_;
  GeneralGraphs graphs_;
};

}  // namespace jitkeep
