#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

namespace jitkeep::store {

/// What a process inherits and cannot raise again: its hard ulimits and its priority. Each amount
/// is capped at what is ample for a store.
struct ResourceLimits {
  std::vector<std::uint64_t> amounts;

  static ResourceLimits of_this_thread();
  static ResourceLimits ample();

  /// Whether it has more of something, and less of nothing.
  bool exceeds(const ResourceLimits& other) const;

  static auto fields(auto& self) { return std::tie(self.amounts); }
};

/// Drops whatever restrictions of its parent a process can drop. Before it starts any thread.
void lift_inherited_limits();

}  // namespace jitkeep::store
