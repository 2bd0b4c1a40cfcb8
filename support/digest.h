#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <tuple>

#include "support/bytes.h"

namespace jitkeep {

/// An XXH3-128 digest, most significant byte first.
struct Digest {
  std::array<char, 16> bytes{};

  ByteView view() const { return {bytes.data(), bytes.size()}; }

  static auto fields(auto& self) { return std::tie(self.bytes); }
  friend bool operator==(const Digest&, const Digest&) = default;
  /// The order of their hex forms and of the store's keys; `char` alone would compare signed.
  friend std::strong_ordering operator<=>(const Digest& a, const Digest& b) {
    return a.view() <=> b.view();
  }
};

Digest digest_of(ByteView bytes);

/// A digest of both, in their order.
Digest combined(const Digest& first, const Digest& second);

/// XXH3-64: for checksums and tables, never for identity.
std::uint64_t hash_of(ByteView bytes);

std::string to_hex(ByteView bytes);
inline std::string to_hex(const Digest& digest) { return to_hex(digest.view()); }

/// The first digits, enough for a person to name an entry by.
inline std::string to_short_hex(const Digest& digest) { return to_hex(digest.view().substr(0, 6)); }

}  // namespace jitkeep

template <>
struct std::hash<jitkeep::Digest> {
  std::size_t operator()(const jitkeep::Digest& digest) const noexcept {
    std::size_t word = 0;
    std::memcpy(&word, digest.bytes.data(), sizeof word);
    return word;
  }
};
