#pragma once

#include "support/bytes.h"

namespace jitkeep::store {

/// The one that `repair_table` knows. Each RocksDB has another default, which older ones cannot
/// read.
inline constexpr unsigned kTableFormat = 5;

/// Makes the content of a table file readable again, at the same size, as far as it can. A damaged
/// block of records becomes an empty one. In the parts that describe the table, one flipped bit is
/// corrected. RocksDB's own repair would drop the whole file. Says whether it changed anything.
bool repair_table(Bytes& content);

}  // namespace jitkeep::store
