// The envelope of everything that is stored:
//
//   sealed = magic[4] version[1] payload checksum[8]    checksum: XXH3-64 of all before it
#pragma once

#include <cstdint>
#include <string_view>

#include "support/bytes.h"
#include "support/encoding/codec.h"

namespace jitkeep {

struct Format {
  std::string_view magic;
  std::uint8_t version;
};

inline constexpr std::size_t kSealOverhead = 13;

Bytes seal(Format format, ByteView payload);

/// Throws ErrorCode::corrupt_data, naming the check that failed.
ByteView unseal(Format format, ByteView sealed);

template <class Record>
Bytes seal_record(const Record& record) {
  return seal(Record::kFormat, encode(record));
}

template <class Record>
Record unseal_record(ByteView sealed) {
  return decode<Record>(unseal(Record::kFormat, sealed));
}

}  // namespace jitkeep
