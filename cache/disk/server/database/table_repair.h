#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "support/bytes.h"

namespace jitkeep::store {

/// The one that `repair_table` knows. Each RocksDB has another default, which older ones cannot
/// read.
inline constexpr unsigned kTableFormat = 5;

/// Makes the content of a table file readable again, at the same size, as far as it can. A damaged
/// block of records becomes an empty one. In the parts that describe the table, one flipped bit is
/// corrected. RocksDB's own repair would drop the whole file. Says whether it changed anything.
bool repair_table(Bytes& content);

struct TableRecord {
  Bytes key;
  std::uint64_t sequence = 0;    ///< Of two for one key, the higher holds.
  std::optional<Bytes> value{};  ///< Nothing deletes the key.
};

/// Visits the records of every block that is intact.
void read_table(Bytes content, const std::function<void(const TableRecord&)>& visit);

}  // namespace jitkeep::store
