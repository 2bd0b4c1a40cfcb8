#pragma once

#include <array>
#include <compare>
#include <cstring>
#include <functional>
#include <string_view>
#include <tuple>

namespace jitkeep {

/// An XXH3-128 digest, most significant byte first. It is the key of an entry.
struct Digest {
  std::array<char, 16> bytes{};

  std::string_view view() const { return {bytes.data(), bytes.size()}; }

  static auto fields(auto& self) { return std::tie(self.bytes); }
  /// Unlike the arrays' own comparison, this is inlined.
  friend bool operator==(const Digest& a, const Digest& b) {
    return std::memcmp(a.bytes.data(), b.bytes.data(), sizeof a.bytes) == 0;
  }
  /// The order of their hex forms and of the store's keys; `char` alone would compare signed.
  friend std::strong_ordering operator<=>(const Digest& a, const Digest& b) {
    return a.view() <=> b.view();
  }
};

}  // namespace jitkeep

template <>
struct std::hash<jitkeep::Digest> {
  std::size_t operator()(const jitkeep::Digest& digest) const noexcept {
    std::size_t word = 0;
    std::memcpy(&word, digest.bytes.data(), sizeof word);
    return word;
  }
};
