#pragma once

#include <cstdint>

namespace jitkeep {

/// Why the memory tier lacks a key.
enum class EvictionCause : std::uint8_t {
  unknown,  ///< It is new, was cleared, or left long ago.
  evicted,
  idle,     ///< The soft limit took it.
  no_room,  ///< It was not kept at all.
};

}  // namespace jitkeep
