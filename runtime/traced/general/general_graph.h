#pragma once

#include <optional>
#include <vector>

#include "cache/memory/memory_tier.h"
#include "jit/graph/outline.h"
#include "jit/toolchain.h"

namespace jitkeep {

/// A graph that has a pattern's symbols for lengths. Its kernel serves every graph that matches the
/// pattern, if that graph's own kernel would give the same bits. Immutable.
class GeneralGraph {
 public:
  /// The outline must match. With no symbol, it only keeps the pattern for the next graph.
  GeneralGraph(Pattern pattern, const Outline& outline, MemoryTier& memory);

  const Pattern& pattern() const { return pattern_; }
  const Digest& outline_digest() const { return outline_digest_; }
  const Digest& pattern_digest() const { return pattern_digest_; }
  const Bytes& encoded() const { return encoded_; }
  ByteCount charged() const { return charge_.size(); }

  /// What to give its kernel for this graph. Nothing if that does not serve it.
  std::optional<std::vector<std::int64_t>> lengths_for(const Outline& outline,
                                                       const Toolchain& toolchain) const;

 private:
  Pattern pattern_;
  Digest outline_digest_;
  Digest pattern_digest_;
  Bytes encoded_;
  Bytes encoded_sums_;
  Charge charge_;
};

}  // namespace jitkeep
