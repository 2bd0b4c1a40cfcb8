#include "support/encoding/digest.h"

#include <charconv>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

namespace jitkeep {

Digest digest_of(ByteView bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  return std::bit_cast<Digest>(canonical);
}

Digest combined(const Digest& first, const Digest& second) {
  return digest_of(raw_bytes(std::array{first, second}));
}

std::uint64_t hash_of(ByteView bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::string to_hex(ByteView bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) {
    hex += kDigits[static_cast<std::uint8_t>(byte) / 16];
    hex += kDigits[static_cast<std::uint8_t>(byte) % 16];
  }
  return hex;
}

Bytes from_hex(std::string_view hex) {
  Bytes bytes;
  for (std::uint8_t byte = 0; hex.size() >= 2; hex.remove_prefix(2)) {
    if (std::from_chars(hex.begin(), hex.begin() + 2, byte, 16).ptr != hex.begin() + 2) break;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace jitkeep
