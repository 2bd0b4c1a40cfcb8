// Graphs that differ only in their numbers: lengths, strides, offsets, rounds and scalar constants.
// A length of 0 or 1 is no such number, as it decides what is empty and what is broadcast.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "jit/graph/graph.h"
#include "support/encoding/digest.h"

namespace jitkeep {

/// A graph with no dynamic length, taken apart into its numbers and all the rest.
struct Outline {
  explicit Outline(Graph canonical);

  Graph graph;                        ///< In an order that does not depend on the numbers.
  std::vector<std::size_t> captures;  ///< The position that each of them had before.
  std::vector<std::int64_t> numbers;
  Digest digest;  ///< Of all but the numbers.
};

/// What the numbers of several graphs with one outline have in common. A number that differs
/// between them is a symbol, or a product of others. Numbers that were always equal stay so.
class Pattern {
 public:
  /// Of that graph alone.
  static Pattern of(const Outline& outline);

  /// The narrowest that has one more graph. Nothing if only constants would vary in it.
  std::optional<Pattern> widened(const Outline& outline) const;

  /// The values of the symbols that give exactly these numbers, if any do.
  std::optional<std::vector<std::int64_t>> match(const Outline& outline) const;

  /// The graph that has its symbols for dynamic lengths. The outline must match.
  Graph applied_to(const Outline& outline) const;

  std::uint32_t symbol_count() const { return symbol_count_; }
  ByteCount heap_bytes() const;

  static auto fields(auto& self) { return std::tie(self.symbol_count_, self.values_, self.slots_); }

 private:
  static Pattern from(const Extents& numbers, std::uint32_t symbol_count);

  std::uint32_t symbol_count_ = 0;
  Extents values_;  ///< Distinct, in the order of their first use, as the symbols are.
  std::vector<std::uint32_t> slots_;  ///< The value of each number.
};

/// Undoes Pattern::applied_to.
Graph at_lengths(Graph general, std::span<const std::int64_t> lengths);

}  // namespace jitkeep
