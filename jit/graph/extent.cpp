#include "jit/graph/extent.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "support/fail.h"

namespace jitkeep {
namespace {

[[noreturn]] void fail_for_overflow() {
  fail(ErrorCode::invalid_argument, "a shape is too large: its size does not fit in 64 bits");
}

/// Spelt out, as the standard's concepts cannot see through types that hold each other.
template <class Part>
std::strong_ordering compare(const std::vector<Part>& a, std::int64_t x, const std::vector<Part>& b,
                             std::int64_t y) {
  const std::strong_ordering by_parts = std::lexicographical_compare_three_way(
      a.begin(), a.end(), b.begin(), b.end(), [](const Part& p, const Part& q) { return p <=> q; });
  return std::is_neq(by_parts) ? by_parts : x <=> y;
}

struct Integers {
  using Value = std::int64_t;

  static Value number(Value value) { return value; }
  Value symbol(std::uint32_t index) const {
    if (index >= symbols.size()) fail(ErrorCode::corrupt_data, "there is no symbol {}", index);
    return symbols[index];
  }
  static Value add(Value a, Value b) {
    if (__builtin_add_overflow(a, b, &a)) fail_for_overflow();
    return a;
  }
  static Value multiply(Value a, Value b) {
    if (__builtin_mul_overflow(a, b, &a)) fail_for_overflow();
    return a;
  }
  static Value quotient(Value dividend, Value divisor) {
    if (divisor < 1) fail(ErrorCode::corrupt_data, "a length is divided by {}", divisor);
    return std::max<Value>(dividend, 0) / divisor;
  }

  std::span<const std::int64_t> symbols;
};

struct Expressions {
  using Value = std::string;

  static Value number(std::int64_t value) { return fmt::to_string(value); }
  static Value symbol(std::uint32_t index) { return fmt::format("n{}", index); }
  static Value add(const Value& a, const Value& b) {
    return b.starts_with('-') ? fmt::format("{} - {}", a, b.substr(1)) : a + " + " + b;
  }
  static Value multiply(const Value& a, const Value& b) {
    return a == "-1" ? "-" + b : a + " * " + b;
  }
  Value quotient(const Value& dividend, const Value& divisor) const {
    const Value positive = fmt::format("{}({}, 0)", maximum, dividend);
    if (divisor.find(' ') != Value::npos) return fmt::format("({} / ({}))", positive, divisor);
    return divisor == "1" ? positive : fmt::format("({} / {})", positive, divisor);
  }

  std::string_view maximum;
};

}  // namespace

Extent Extent::symbol(std::uint32_t index) {
  return Extent(Factor{.operands = {}, .number = index});
}

void Extent::add_term(Term term) {
  if (term.factors.empty()) {
    constant_ = Integers::add(constant_, term.coefficient);
    return;
  }
  auto like = std::ranges::lower_bound(terms_, term.factors, {}, &Term::factors);
  if (like != terms_.end() && like->factors == term.factors) {
    like->coefficient = Integers::add(like->coefficient, term.coefficient);
  } else {
    like = terms_.insert(like, std::move(term));
  }
  if (like->coefficient == 0) terms_.erase(like);
}

std::vector<Extent::Term> Extent::all_terms() const {
  std::vector<Term> terms = terms_;
  if (constant_ != 0) terms.push_back({.factors = {}, .coefficient = constant_});
  return terms;
}

Extent operator+(Extent a, const Extent& b) {
  a.constant_ = Integers::add(a.constant_, b.constant_);
  for (const Extent::Term& term : b.terms_) a.add_term(term);
  return a;
}

Extent operator*(const Extent& a, const Extent& b) {
  if (a.fixed() && b.fixed()) return Integers::multiply(a.constant_, b.constant_);
  Extent product;
  const std::vector<Extent::Term> right = b.all_terms();
  for (const Extent::Term& x : a.all_terms()) {
    for (const Extent::Term& y : right) {
      Extent::Term term{.factors = {},
                        .coefficient = Integers::multiply(x.coefficient, y.coefficient)};
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors));
      product.add_term(std::move(term));
    }
  }
  return product;
}

std::strong_ordering Extent::Factor::operator<=>(const Factor& other) const {
  return compare(operands, number, other.operands, other.number);
}

std::strong_ordering Extent::Term::operator<=>(const Term& other) const {
  return compare(factors, coefficient, other.factors, other.coefficient);
}

std::strong_ordering operator<=>(const Extent& a, const Extent& b) {
  return compare(a.terms_, a.constant_, b.terms_, b.constant_);
}

Extent Extent::quotient(const Extent& divisor) const {
  return divisor.fixed() ? fixed_quotient(divisor.constant_)
                         : Extent(Factor{.operands = {*this, divisor}});
}

Extent Extent::fixed_quotient(std::int64_t divisor) const {
  if (fixed()) return Integers::quotient(constant_, divisor);
  if ((-*this).is_never_negative()) return 0;

  const auto divides = [&](const Term& term) { return term.coefficient % divisor == 0; };
  if (is_never_negative() && std::ranges::all_of(terms_, divides)) {
    return (*this - constant_ % divisor).divided_exactly(divisor).value();
  }
  // A quotient of a quotient is one quotient, so slices of slices do not grow.
  if (const Term& only = terms_[0]; terms_.size() == 1 && constant_ <= 0 && only.coefficient == 1 &&
                                    only.factors.size() == 1 &&
                                    only.factors[0].operands.size() == 1) {
    const auto& [inner, inner_divisor] = only.factors[0];
    return (inner[0] + Extent(constant_) * inner_divisor)
        .quotient(Integers::multiply(inner_divisor, divisor));
  }
  return Extent(Factor{.operands = {*this}, .number = divisor});
}

std::optional<Extent> Extent::divided_exactly(const Extent& divisor) const {
  if (divisor == 0) return std::nullopt;
  if (*this == divisor) return 1;
  const std::vector<Term> by = divisor.all_terms();
  if (by.size() > 1) return std::nullopt;
  Extent result;
  for (const Term& term : all_terms()) {
    if (term.coefficient % by[0].coefficient != 0 ||
        !std::ranges::includes(term.factors, by[0].factors)) {
      return std::nullopt;
    }
    Term rest{.factors = {}, .coefficient = term.coefficient / by[0].coefficient};
    std::ranges::set_difference(term.factors, by[0].factors, std::back_inserter(rest.factors));
    result.add_term(std::move(rest));
  }
  return result;
}

bool Extent::is_never_negative() const {
  return constant_ >= 0 &&
         std::ranges::all_of(terms_, [](const Term& term) { return term.coefficient > 0; });
}

std::int64_t Extent::evaluate(std::span<const std::int64_t> symbols) const {
  return terms_.empty() ? constant_ : compute(Integers{symbols});
}

void Extent::collect_symbols(std::set<std::uint32_t>& symbols) const {
  for (const Term& term : terms_) {
    for (const auto& [operands, number] : term.factors) {
      if (operands.empty()) symbols.insert(static_cast<std::uint32_t>(number));
      for (const Extent& inner : operands) inner.collect_symbols(symbols);
    }
  }
}

std::size_t Extent::weight() const {
  std::size_t count = 0;
  for (const Term& term : terms_) {
    for (const Factor& factor : term.factors) {
      ++count;
      for (const Extent& inner : factor.operands) count += inner.weight();
    }
  }
  return count;
}

ByteCount Extent::heap_bytes() const {
  return (heap_cost(sizeof(Term)) + heap_cost(sizeof(Factor)) + heap_cost(sizeof(Extent))) *
         weight();
}

std::string to_string(const Extent& extent, std::string_view maximum) {
  return extent.compute(Expressions{maximum});
}

std::string to_string(const Extents& shape) {
  std::string text;
  for (const Extent& extent : shape)
    text.append(text.empty() ? "" : ", ").append(to_string(extent));
  return "[" + text + "]";
}

Extent product_of(std::span<const Extent> shape) {
  Extent product = 1;
  for (const Extent& extent : shape) product *= extent;
  return product;
}

ByteCount heap_bytes_of(const Extents& extents) {
  ByteCount total = heap_cost(extents.capacity() * sizeof(Extent));
  for (const Extent& extent : extents) total += extent.heap_bytes();
  return total;
}

Extents contiguous_strides(const Extents& shape) {
  Extents strides(shape.size());
  Extent step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1) strides[axis] = step;
    step *= shape[axis];
  }
  return strides;
}

bool NodeType::is_empty() const { return std::ranges::find(shape, Extent(0)) != shape.end(); }

std::string to_string(const NodeType& type) {
  return std::string(name_of(type.dtype)) + to_string(type.shape);
}

}  // namespace jitkeep
