#include "support/encoding/seal.h"

#include <bit>

#include "support/encoding/digest.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

constexpr std::size_t kHeaderSize = 5;
constexpr std::size_t kChecksumSize = 8;
static_assert(kHeaderSize + kChecksumSize == kSealOverhead);
static_assert(std::endian::native == std::endian::little);

Bytes checksum(ByteView bytes) { return Bytes(raw_bytes(hash_of(bytes))); }

}  // namespace

Bytes seal(Format format, ByteView payload) {
  Bytes sealed(format.magic);
  sealed.reserve(payload.size() + kSealOverhead);
  sealed.push_back(static_cast<char>(format.version));
  sealed.append(payload);
  sealed.append(checksum(sealed));
  return sealed;
}

ByteView unseal(Format format, ByteView sealed) {
  if (sealed.size() < kSealOverhead || !sealed.starts_with(format.magic)) {
    fail(ErrorCode::corrupt_data, "not a {} record", format.magic);
  }
  const ByteView body = sealed.substr(0, sealed.size() - kChecksumSize);
  if (!sealed.ends_with(checksum(body))) fail(ErrorCode::corrupt_data, "checksum mismatch");
  const auto version = static_cast<std::uint8_t>(body[kHeaderSize - 1]);
  if (version != format.version) {
    fail(ErrorCode::corrupt_data, "{} record has version {}; this jitkeep reads version {}",
         format.magic, version, format.version);
  }
  return body.substr(kHeaderSize);
}

}  // namespace jitkeep
