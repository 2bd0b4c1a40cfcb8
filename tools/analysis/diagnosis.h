// Is a process's growth the cache, a step or a leak?
#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/reading.h"

namespace jitkeep::cachectl {

enum class Verdict : std::uint8_t { stable, cache, step, leak };

std::string_view name_of(Verdict verdict);

struct Diagnosis {
  Verdict verdict = Verdict::stable;
  std::string framework{};  ///< The one that causes the growth, if there is evidence of that.
  std::string summary{};
  std::vector<std::string> evidence{};
  std::string advice{};
  std::string doubt{};  ///< Why it has seen too little, if it has.
  ByteCount growth{};
  ByteCount rate{};  ///< Of a leak, in a second.
};

/// There must be a reading.
Diagnosis diagnose(std::span<const Reading> readings, const Frameworks& frameworks = {});

}  // namespace jitkeep::cachectl
