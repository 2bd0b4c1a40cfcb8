#include "jit/graph/outline.h"

#include <map>
#include <utility>

#include "jit/graph/canonicalize.h"
#include "support/encoding/codec.h"

namespace jitkeep {
namespace {

struct Number {
  Extent value;  ///< A constant's bits, or else without its sign.
  bool is_constant = false;
  std::span<const Extent> factors{};  ///< Neighbours among these may well multiply to it.
};

void replace_constant(Node& splat, const auto& replacement) {
  const Extent old = splat.extents.empty() ? read_raw<std::int64_t>(splat.data) : splat.extents[0];
  const Extent bits = replacement(Number{.value = old, .is_constant = true});
  const std::optional<std::int64_t> fixed = bits.fixed();
  splat.data = fixed ? raw_bytes(*fixed).substr(0, size_of(splat.type.dtype)) : "";
  splat.extents = fixed ? Extents() : Extents{bits};
}

/// Always in the same order.
void replace_numbers(Region& region, const auto& replacement) {
  const auto replace = [&](Extents& extents, std::span<const Extent> factors) {
    for (Extent& extent : extents) {
      if (extent == 0 || extent == 1 || extent == -1) continue;
      extent = extent.is_never_negative()
                   ? replacement(Number{.value = extent, .factors = factors})
                   : -replacement(Number{.value = -extent, .factors = factors});
    }
  };
  const Extents none;
  for (Node& node : region.nodes) {
    replace(node.type.shape,
            node.op == Op::reshape ? region.nodes[node.operands[0]].type.shape : none);
    if (node.op == Op::splat) {
      replace_constant(node, replacement);
    } else {
      replace(node.extents, node.op == Op::argument ? node.type.shape : none);
    }
    for (Region& inner : node.regions) replace_numbers(inner, replacement);
  }
}

/// Gives an extent for each pair of an old extent and a new number, and equal ones for equal pairs.
class Widener {
 public:
  using Pair = std::pair<Extent, Extent>;

  Extent widen(const Pair& pair, std::span<const Extent> factors) {
    if (pair.first == pair.second) return pair.first;
    // A symbol of its own would hide from the planner that an array is contiguous.
    std::optional<Extent> wider = product_among(factors, pair);
    if (!wider) wider = by_pair_.contains(pair) ? by_pair_[pair] : Extent::symbol(symbol_count_++);
    by_pair_.try_emplace(pair, *wider);
    pairs_.try_emplace(*wider, pair);
    return *wider;
  }

  std::uint32_t symbol_count() const { return symbol_count_; }

 private:
  std::optional<Extent> product_among(std::span<const Extent> factors, const Pair& wanted) const {
    for (; !factors.empty(); factors = factors.first(factors.size() - 1)) {
      Pair product(1, 1);
      for (std::size_t count = 1; count <= factors.size(); ++count) {
        const Extent& factor = factors[factors.size() - count];
        const Pair pair = factor.fixed() ? Pair(factor, factor) : pairs_.at(factor);
        product = {product.first * pair.first, product.second * pair.second};
        if (product == wanted) return product_of(factors.last(count));
      }
    }
    return std::nullopt;
  }

  std::map<Pair, Extent> by_pair_;
  std::map<Extent, Pair> pairs_;
  std::uint32_t symbol_count_ = 0;
};

}  // namespace

Outline::Outline(Graph canonical) : graph(std::move(canonical)) {
  order_by_structure(graph);
  captures = renumber_captures(graph);
  Graph blank = graph;
  replace_numbers(blank.main, [&](const Number& number) -> Extent {
    numbers.push_back(number.value.evaluate({}));
    return 2;
  });
  digest = digest_of(encode(blank));
}

Pattern Pattern::from(const Extents& numbers, std::uint32_t symbol_count) {
  Pattern pattern;
  pattern.symbol_count_ = symbol_count;
  pattern.slots_.reserve(numbers.size());
  std::map<Extent, std::uint32_t> slots;
  for (const Extent& number : numbers) {
    const auto [slot, is_new] = slots.try_emplace(number, static_cast<std::uint32_t>(slots.size()));
    if (is_new) pattern.values_.push_back(number);
    pattern.slots_.push_back(slot->second);
  }
  return pattern;
}

Pattern Pattern::of(const Outline& outline) {
  return from({outline.numbers.begin(), outline.numbers.end()}, 0);
}

std::optional<Pattern> Pattern::widened(const Outline& outline) const {
  Widener widener;
  Extents numbers;
  bool varies_a_length = false;
  Region region = outline.graph.main;
  replace_numbers(region, [&](const Number& number) {
    const Extent& old = values_[slots_[numbers.size()]];
    numbers.push_back(widener.widen({old, number.value}, number.factors));
    varies_a_length |= !number.is_constant && !numbers.back().fixed();
    return numbers.back();
  });
  return varies_a_length ? std::optional(from(numbers, widener.symbol_count())) : std::nullopt;
}

// It trusts nothing, as the pattern may have been stored.
std::optional<std::vector<std::int64_t>> Pattern::match(const Outline& outline) const {
  if (slots_.size() != outline.numbers.size()) return std::nullopt;
  std::vector<std::int64_t> symbols;
  std::vector<std::int64_t> values;
  for (auto number = outline.numbers.begin(); const std::uint32_t slot : slots_) {
    if (slot == values.size() && slot < values_.size()) {
      if (values_[slot] == Extent::symbol(static_cast<std::uint32_t>(symbols.size())))
        symbols.push_back(*number);
      values.push_back(values_[slot].evaluate(symbols));
    }
    if (slot >= values.size() || values[slot] != *number++) return std::nullopt;
  }
  return symbols.size() == symbol_count_ ? std::optional(symbols) : std::nullopt;
}

Graph Pattern::applied_to(const Outline& outline) const {
  Graph general = outline.graph;
  general.symbol_count = symbol_count_;
  auto slot = slots_.begin();
  replace_numbers(general.main, [&](const Number& /*number*/) { return values_[*slot++]; });
  return general;
}

ByteCount Pattern::heap_bytes() const {
  return heap_bytes_of(values_) + heap_cost(slots_.capacity() * sizeof(std::uint32_t));
}

Graph at_lengths(Graph general, std::span<const std::int64_t> lengths) {
  general.symbol_count = 0;
  replace_numbers(general.main,
                  [&](const Number& number) -> Extent { return number.value.evaluate(lengths); });
  return general;
}

}  // namespace jitkeep
