#pragma once

#include <memory>
#include <span>
#include <vector>

#include "support/bytes.h"
#include "support/encoding/seal.h"

namespace jitkeep {

/// Bytes in several pieces, so that wrapping a large piece in records does not copy it.
class Rope {
 public:
  Rope() = default;
  Rope(Bytes bytes);
  /// With no owner, the bytes must outlast the rope.
  explicit Rope(ByteView bytes, std::shared_ptr<const void> owner);

  std::size_t size() const;
  std::span<const ByteView> pieces() const { return pieces_; }

  /// Copies up to `count` bytes.
  Bytes substr(std::size_t offset = 0, std::size_t count = Bytes::npos) const;

  friend Rope operator+(Rope front, const Rope& back);

 private:
  std::vector<ByteView> pieces_;
  std::vector<std::shared_ptr<const void>> owners_;
};

/// The same bytes as `seal` gives.
Rope seal_rope(Format format, const Rope& payload);

}  // namespace jitkeep
