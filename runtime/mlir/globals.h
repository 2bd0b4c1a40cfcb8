#pragma once

#include <cstdlib>
#include <map>
#include <memory>

#include "support/process/fork_safety.h"

namespace jitkeep {

/// The mutable globals of one MlirModule. They are the user's data, so no eviction touches them.
struct MlirGlobals {
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  using Block = std::unique_ptr<void, Free>;

  Mutex mutex;  ///< A call that uses a global holds it to its end.
  std::map<std::size_t, Block> by_position;
};

}  // namespace jitkeep
