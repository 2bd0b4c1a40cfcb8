// What doctor sees of a process.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "support/bytes.h"

namespace jitkeep::cachectl {

inline double bytes_of(ByteCount size) { return static_cast<double>(size.value); }

/// Mappings that are executable and no file's.
struct GeneratedCode {
  std::int64_t mappings = 0;
  ByteCount size{};
  std::uint64_t layout = 0;  ///< A hash of their addresses.
};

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
  GeneratedCode code{};

  ByteCount held_free() const { return std::min(heap_free, own - cache - arrays); }
  ByteCount rest() const { return own - cache - arrays - held_free(); }
};

/// A look inside its memory. That takes longer than a reading, and the system may forbid it.
struct Inspection {
  double seconds = 0;
  ByteCount own{};
  ByteCount code{};
  std::optional<ByteCount> heap_free{};  ///< If it has oneDNN.
  std::uint64_t catalyst_classes = 0;
  std::uint64_t jax_modules = 0;  ///< Copies of their names, of which each has a few.
};

/// The libraries that it has loaded, of those that are known to grow.
struct Frameworks {
  bool jax = false;
  bool onednn = false;
  bool catalyst = false;
  std::vector<Inspection> inspections{};
};

}  // namespace jitkeep::cachectl
