#include "support/encoding/rope.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

namespace jitkeep {

Rope::Rope(Bytes bytes) {
  auto owner = std::make_shared<const Bytes>(std::move(bytes));
  pieces_.emplace_back(*owner);
  owners_.push_back(std::move(owner));
}

Rope::Rope(ByteView bytes, std::shared_ptr<const void> owner)
    : pieces_{bytes}, owners_{std::move(owner)} {}

std::size_t Rope::size() const {
  std::size_t total = 0;
  for (const ByteView piece : pieces_) total += piece.size();
  return total;
}

Bytes Rope::substr(std::size_t offset, std::size_t count) const {
  Bytes copy;
  copy.reserve(std::min(count, size()));
  for (const ByteView piece : pieces_) {
    const std::size_t skipped = std::min(offset, piece.size());
    copy += piece.substr(skipped, count - copy.size());
    offset -= skipped;
  }
  return copy;
}

Rope operator+(Rope front, const Rope& back) {
  front.pieces_.insert(front.pieces_.end(), back.pieces_.begin(), back.pieces_.end());
  front.owners_.insert(front.owners_.end(), back.owners_.begin(), back.owners_.end());
  return front;
}

Rope seal_rope(Format format, const Rope& payload) {
  Rope body = Rope(Bytes(format.magic) + static_cast<char>(format.version)) + payload;
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  for (const ByteView piece : body.pieces()) XXH3_64bits_update(&hash, piece.data(), piece.size());
  return std::move(body) + Rope(Bytes(raw_bytes(XXH3_64bits_digest(&hash))));
}

}  // namespace jitkeep
