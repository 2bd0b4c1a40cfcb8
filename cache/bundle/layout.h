// A bundle is one file of entries, which is read in place:
//
//   bundle = header records* slot*
//   header = sealed JKBN of count[8] index[8]           where the slots start; they end the file
//   records = label artifact ir                         each sealed: JKLB, JKAR, JKTX
//   slot   = sealed JKBS of id[32] offset[8] label_size[4] artifact_size[4] ir_size[4] 0[4]
//
// Numbers are little-endian. Slots are in the order of their IDs, so a lookup reads only a few, and
// each has a checksum of its own.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "cache/key.h"
#include "support/encoding/seal.h"

namespace jitkeep::bundle {

inline constexpr Format kTextFormat{.magic = "JKTX", .version = 1};

struct Header {
  static constexpr Format kFormat{.magic = "JKBN", .version = 1};

  std::uint64_t count = 0;
  std::uint64_t index = 0;
};

struct Slot {
  static constexpr Format kFormat{.magic = "JKBS", .version = 1};

  EntryId id;
  std::uint64_t offset = 0;
  std::uint32_t label_size = 0;
  std::uint32_t artifact_size = 0;
  std::uint32_t ir_size = 0;
  std::uint32_t unused = 0;
};

template <class Fixed>
inline constexpr std::size_t kSealedSize = sizeof(Fixed) + kSealOverhead;

template <class Fixed>
Bytes seal_fixed(const Fixed& value) {
  static_assert(std::has_unique_object_representations_v<Fixed>);
  return seal(Fixed::kFormat, raw_bytes(value));
}

template <class Fixed>
Fixed unseal_fixed(ByteView sealed) {
  return std::bit_cast<Fixed>(
      decode<std::array<char, sizeof(Fixed)>>(unseal(Fixed::kFormat, sealed)));
}

}  // namespace jitkeep::bundle
