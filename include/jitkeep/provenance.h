#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace jitkeep {

enum class Origin : std::uint8_t { memory, disk, compiled, bundle, remote };

constexpr std::string_view name_of(Origin origin) {
  switch (origin) {
    case Origin::memory: return "memory";
    case Origin::disk: return "disk";
    case Origin::compiled: return "compiled";
    case Origin::bundle: return "bundle";
    case Origin::remote: return "remote";
  }
  return "unknown";
}

/// Which entry served a request to compile, and from where.
struct Provenance {
  std::string digest;  ///< As `cachectl list` shows it.
  std::string target;
  Origin origin = Origin::compiled;
};

}  // namespace jitkeep
