#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "support/shape.h"

namespace jitkeep {

/// A length, stride or offset that may depend on symbols: numbers that only the running kernel
/// knows, and that are never negative. It is a polynomial in normal form over symbols and
/// quotients, so `==` sees through the order in which it was built. A fixed one allocates nothing.
///
/// Arithmetic that overflows throws ErrorCode::invalid_argument.
class Extent {
 public:
  Extent(std::int64_t value = 0) : constant_(value) {}
  static Extent symbol(std::uint32_t index);

  /// Its value, if it depends on no symbol. Out of line, returning it stalls on a store.
  [[gnu::always_inline]] std::optional<std::int64_t> fixed() const {
    return terms_.empty() ? std::optional(constant_) : std::nullopt;
  }

  friend Extent operator+(Extent a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  friend Extent operator-(const Extent& a) { return a * -1; }
  friend Extent operator-(const Extent& a, const Extent& b) { return a + -b; }
  Extent& operator+=(const Extent& other) { return *this = std::move(*this) + other; }
  Extent& operator*=(const Extent& other) { return *this = *this * other; }

  /// max(this, 0) / divisor, rounded down. The divisor is at least 1. Only within a plan may it be
  /// dynamic: no stored format has that.
  Extent quotient(const Extent& divisor) const;
  Extent divided_up(const Extent& divisor) const {
    return (*this + (divisor - 1)).quotient(divisor);
  }
  Extent at_least_zero() const { return quotient(1); }
  Extent at_most(const Extent& bound) const { return bound - (bound - *this).at_least_zero(); }

  /// Nothing unless it is plain that the division leaves no remainder.
  std::optional<Extent> divided_exactly(const Extent& divisor) const;

  /// False if that is not so, or not plain.
  bool is_never_negative() const;

  /// Throws ErrorCode::corrupt_data for a symbol that is not there.
  std::int64_t evaluate(std::span<const std::int64_t> symbols) const;

  /// Builds it from the algebra's `number`, `symbol`, `add`, `multiply` and `quotient`.
  template <class Algebra>
  Algebra::Value compute(const Algebra& algebra) const;

  void collect_symbols(std::set<std::uint32_t>& symbols) const;

  /// How many symbols and quotients it takes to write it down.
  std::size_t weight() const;
  ByteCount heap_bytes() const;  ///< At most.

  friend std::strong_ordering operator<=>(const Extent& a, const Extent& b);
  friend bool operator==(const Extent& a, const Extent& b) {
    return a.fixed() || b.fixed() ? a.fixed() == b.fixed() : std::is_eq(a <=> b);
  }
  static auto fields(auto& self) { return std::tie(self.constant_, self.terms_); }

 private:
  struct Factor {
    /// Of a quotient: its dividend, and its divisor if that is dynamic. A symbol has none.
    std::vector<Extent> operands;
    std::int64_t number = 0;  ///< A fixed divisor, or the symbol's index.

    static auto fields(auto& self) { return std::tie(self.operands, self.number); }
    std::strong_ordering operator<=>(const Factor& other) const;
    bool operator==(const Factor& other) const { return std::is_eq(*this <=> other); }
  };

  struct Term {
    std::vector<Factor> factors;  ///< Sorted, and never empty.
    std::int64_t coefficient = 0;

    static auto fields(auto& self) { return std::tie(self.factors, self.coefficient); }
    std::strong_ordering operator<=>(const Term& other) const;
  };

  explicit Extent(Factor factor) : constant_(0), terms_{{{std::move(factor)}, 1}} {}
  Extent fixed_quotient(std::int64_t divisor) const;
  void add_term(Term term);
  std::vector<Term> all_terms() const;  ///< With the constant as one.

  std::int64_t constant_;
  std::vector<Term> terms_;  ///< Sorted by their factors.
};

template <class Algebra>
Algebra::Value Extent::compute(const Algebra& algebra) const {
  using Value = Algebra::Value;
  std::optional<Value> total;
  for (const Term& term : terms_) {
    std::optional<Value> product;
    if (term.coefficient != 1) product = algebra.number(term.coefficient);
    for (const auto& [operands, number] : term.factors) {
      const Value factor = operands.empty()
                               ? algebra.symbol(static_cast<std::uint32_t>(number))
                               : algebra.quotient(operands[0].compute(algebra),
                                                  operands.size() > 1 ? operands[1].compute(algebra)
                                                                      : algebra.number(number));
      product = product ? algebra.multiply(*product, factor) : factor;
    }
    if (product) total = total ? algebra.add(*total, *product) : *product;
  }
  if (!total) return algebra.number(constant_);
  return constant_ == 0 ? *total : algebra.add(*total, algebra.number(constant_));
}

/// As a C++ expression over n0, n1, ...: "2 * n0 + max(n1 - 1, 0) / 2".
std::string to_string(const Extent& extent, std::string_view maximum = "max");

using Extents = std::vector<Extent>;

std::string to_string(const Extents& shape);  ///< "[n0, 16]"
Extent product_of(std::span<const Extent> shape);
ByteCount heap_bytes_of(const Extents& extents);

/// Row-major. Zero on an axis of length 1, as for arrays.
Extents contiguous_strides(const Extents& shape);

/// What a node gives.
struct NodeType {
  DType dtype = DType::f32;
  Extents shape{};

  /// For certain: a dynamic length may be 0 too.
  bool is_empty() const;
  Extent bytes() const { return product_of(shape) * static_cast<std::int64_t>(size_of(dtype)); }

  static auto fields(auto& self) { return std::tie(self.dtype, self.shape); }
  friend bool operator==(const NodeType&, const NodeType&) = default;
};

std::string to_string(const NodeType& type);  ///< "f32[n0, 16]"

}  // namespace jitkeep
