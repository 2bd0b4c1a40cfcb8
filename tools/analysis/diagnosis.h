// Is a process's growth the cache, a step or a leak?
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace jitkeep::cachectl {

/// A process at one moment.
struct Reading {
  double seconds = 0;
  ByteCount own{};    ///< Resident or swapped out, and no file's.
  ByteCount files{};  ///< Resident pages of files, which the kernel can drop.
  // Parts of `own`. malloc's count has pages that it has given back, so it may be too high.
  ByteCount cache{};
  ByteCount arrays{};
  ByteCount heap_free{};  ///< Only in the first and the last.
  // Beside it.
  ByteCount helpers{};
  ByteCount device_code{};
  ByteCount device_arrays{};
  std::optional<ByteCount> limit{};  ///< Nothing unless the process has reported to the store.
  std::int64_t code_mappings = 0;    ///< Executable, and no file's. Only where there is no limit.

  ByteCount held_free() const { return std::min(heap_free, own - cache - arrays); }
  ByteCount rest() const { return own - cache - arrays - held_free(); }
};

enum class Verdict : std::uint8_t { stable, cache, step, leak };

std::string_view name_of(Verdict verdict);

struct Diagnosis {
  Verdict verdict = Verdict::stable;
  std::string summary{};
  std::vector<std::string> evidence{};
  std::string advice{};
  std::string doubt{};  ///< Why it has seen too little, if it has.
  ByteCount growth{};
  ByteCount rate{};  ///< Of a leak, in a second.
};

/// There must be a reading. `framework` is the title of one with an adapter, if the process has it.
Diagnosis diagnose(std::span<const Reading> readings, std::string_view framework = {});

}  // namespace jitkeep::cachectl
