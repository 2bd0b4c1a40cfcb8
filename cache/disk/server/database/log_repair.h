#pragma once

#include <cstdint>
#include <functional>

#include "support/bytes.h"

namespace jitkeep::store {

enum class LogState : std::uint8_t { intact, corrected, damaged };

/// Checks the content of a write-ahead log or a manifest, and corrects one flipped bit in any of
/// its records. RocksDB would skip the rest of the block, or take the damage for the log's end,
/// and say nothing. A last record that is cut short is no damage: its writer was killed.
LogState repair_log(Bytes& content);

/// Visits what was written to a log, in order, but for the writes that are damaged beyond repair.
void read_log(Bytes content, const std::function<void(const Bytes&)>& visit);

}  // namespace jitkeep::store
