#pragma once

#include <cstdint>
#include <tuple>

#include "jit/graph/extent.h"

namespace jitkeep {

enum class Flow : std::uint8_t {
  repeat,        ///< Runs the body `count` times.
  repeat_while,  ///< Runs the body while the bool at `flag` is true.
  branch,        ///< Runs the body if it is true, and else the other part.
  /// As `repeat`, but in any order and on any threads. `flag` is the memory of one round's local
  /// buffers. Only plans for the CPU have it.
  parallel,
};

/// An instruction that controls the `body` instructions after it, and `otherwise` more after those.
/// Each takes the next symbol after the call's and those of the controls around it. A `repeat`
/// counts its rounds in that.
template <class Location>
struct Control {
  Flow flow = Flow::repeat;
  std::uint32_t body = 0;
  std::uint32_t otherwise = 0;
  Extent count{};
  Location flag{};

  std::size_t nested() const { return std::size_t{body} + otherwise; }

  static auto fields(auto& self) {
    return std::tie(self.flow, self.body, self.otherwise, self.count, self.flag);
  }
};

}  // namespace jitkeep
