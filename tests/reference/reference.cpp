#include "reference.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace jitkeep::reference {
namespace {

constexpr Cell kUnknown{.value = 0, .slack = HUGE_VAL};

double epsilon(DType dtype) { return dtype == DType::f32 ? 0x1p-23 : 0x1p-52; }
double rounded(DType dtype, double x) { return dtype == DType::f32 ? static_cast<float>(x) : x; }
double real(const Cell& cell) { return static_cast<double>(cell.value); }
std::uint64_t bits(const Cell& cell) { return static_cast<std::int64_t>(cell.value); }
Cell truth(bool value) { return {.value = value ? 1.0L : 0.0L}; }

Cell wrapped(DType dtype, std::uint64_t value) {
  if (dtype == DType::boolean) return truth(value != 0);
  if (dtype == DType::i32)
    return {.value = static_cast<long double>(static_cast<std::int32_t>(value))};
  return {.value = static_cast<long double>(static_cast<std::int64_t>(value))};
}

/// Applies `f`, and sees how far it moves at the corners of its operands' ranges.
Cell apply(DType dtype, double ulps, const Cell& a, const Cell& b, double (*f)(double, double)) {
  if (a.slack > 0.01 || b.slack > 0.01) return kUnknown;
  const double value = rounded(dtype, f(real(a), real(b)));
  if (ulps == 0 && a.slack == 0 && b.slack == 0) return {.value = value};
  double slack = std::max(ulps, 1.0) * epsilon(dtype) * std::abs(value) + 1e-37;
  for (const double x : {real(a) - a.slack, real(a) + a.slack}) {
    for (const double y : {real(b) - b.slack, real(b) + b.slack})
      slack += std::abs(f(x, y) - f(real(a), real(b)));
  }
  if (std::isfinite(slack)) return {.value = value, .slack = slack};
  return a.slack == 0 && b.slack == 0 && !std::isfinite(f(real(a), real(b))) ? Cell{.value = value}
                                                                             : kUnknown;
}

bool may_be_zero(const Cell& cell) {
  return cell.slack > 0 && !(std::abs(real(cell)) > 2 * cell.slack);
}

Cell convert(const Cell& cell, DType from, DType to) {
  if (from == to) return cell;
  if (to == DType::boolean) return may_be_zero(cell) ? kUnknown : truth(cell.value != 0);
  if (!is_floating(from) && cell.slack > 0) return kUnknown;
  if (!is_floating(from) && to == DType::f32) return {.value = static_cast<float>(cell.value)};
  if (is_floating(to)) return apply(to, 0, cell, {}, [](double x, double) { return x; });
  if (!is_floating(from)) return wrapped(to, bits(cell));
  if (cell.slack > 0 && std::trunc(real(cell) - cell.slack) != std::trunc(real(cell) + cell.slack))
    return kUnknown;
  const double bound = to == DType::i32 ? 0x1p31 : 0x1p63;
  return {.value = std::abs(real(cell)) < bound ? std::trunc(real(cell)) + 0.0 : -bound};
}

double larger(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return NAN;
  return a > b || (a == b && !std::signbit(a)) ? a : b;
}

Cell combine_reals(const std::string& name, DType dtype, const Cell& a, const Cell& b) {
  static const std::map<std::string, double (*)(double, double)> functions{
      {"add", [](double x, double y) { return x + y; }},
      {"subtract", [](double x, double y) { return x - y; }},
      {"multiply", [](double x, double y) { return x * y; }},
      {"divide", [](double x, double y) { return x / y; }},
      {"pow", [](double x, double y) { return std::pow(x, y); }},
      {"maximum", larger},
      {"minimum", [](double x, double y) { return -larger(-x, -y); }},
  };
  if (name == "divide" && may_be_zero(b)) return kUnknown;
  if (name == "pow" && (may_be_zero(a) || (b.slack > 0 && !(real(a) > 0)))) return kUnknown;
  return apply(dtype, name == "pow" ? 8 : 0, a, b, functions.at(name));
}

Cell integer_power(DType dtype, const Cell& base, const Cell& exponent) {
  if (exponent.value < 0 && std::abs(base.value) != 1) return {};
  std::uint64_t product = 1;
  for (int bit = 63; bit >= 0; --bit) {
    product *= product * (((bits(exponent) >> bit) & 1U) != 0 ? bits(base) : 1);
  }
  return wrapped(dtype, product);
}

/// By the definitions, which a long double holds exactly for integers and nearly so for floats.
Cell divide_down(const std::string& name, DType dtype, const Cell& a, const Cell& b) {
  if (a.slack > 0 || b.slack > 0) return kUnknown;
  if (!is_floating(dtype) && b.value == 0) return {};
  const long double rest = std::fmod(a.value, b.value);
  const bool wraps = rest != 0 && (rest < 0) != (b.value < 0);
  long double result = wraps ? rest + b.value : rest;
  if (name == "floor_divide") {
    result = b.value == 0 ? a.value / b.value : std::round((a.value - rest) / b.value) - int{wraps};
  }
  if (!is_floating(dtype))
    return wrapped(dtype, result < 0x1p63L ? bits({.value = result}) : std::uint64_t{1} << 63U);
  if (name == "floor_divide" && std::abs(result) > 1e6 && b.value != 0) return kUnknown;
  if (name == "remainder" && wraps) return combine_reals("add", dtype, {.value = rest}, b);
  return {.value = name == "remainder" ? std::copysign(result, b.value)
                                       : std::copysign(result, a.value / b.value)};
}

Cell combine(const std::string& name, DType dtype, const Cell& a, const Cell& b) {
  if (name == "floor_divide" || name == "remainder") return divide_down(name, dtype, a, b);
  if (is_floating(dtype)) return combine_reals(name, dtype, a, b);
  if (a.slack > 0 || b.slack > 0) return kUnknown;
  if (name == "add") return wrapped(dtype, bits(a) + bits(b));
  if (name == "subtract") return wrapped(dtype, bits(a) - bits(b));
  if (name == "multiply") return wrapped(dtype, bits(a) * bits(b));
  if (name == "pow") return integer_power(dtype, a, b);
  return (a.value > b.value) == (name == "maximum") ? a : b;
}

Cell relate(const std::string& name, const Cell& a, const Cell& b) {
  if (may_be_zero({.value = a.value - b.value, .slack = a.slack + b.slack})) return kUnknown;
  if (name == "equal") return truth(a.value == b.value);
  if (name == "not_equal") return truth(a.value != b.value);
  if (name == "less") return truth(a.value < b.value);
  if (name == "less_equal") return truth(a.value <= b.value);
  return truth(name == "greater" ? a.value > b.value : a.value >= b.value);
}

/// In any order, and perhaps with fused multiply-adds.
Cell total_of(DType dtype, const std::vector<Cell>& terms) {
  Cell total;
  if (!is_floating(dtype)) {
    for (const Cell& term : terms) total = combine("add", dtype, total, term);
    return total;
  }
  double size = 0;
  for (const Cell& term : terms) {
    total = {.value = total.value + term.value, .slack = total.slack + term.slack};
    if (std::isfinite(term.value)) size += std::abs(real(term));
  }
  if (size > 1e30 || !std::isfinite(total.slack)) return kUnknown;
  if (!std::isfinite(total.value)) return {.value = total.value};
  total.slack += static_cast<double>(terms.size() + 1) * epsilon(dtype) * size + 1e-37;
  return total;
}

}  // namespace

const Cell& Value::at(const Index& index) const {
  std::size_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    position =
        position * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  }
  return cells.at(position);
}

Value make(DType dtype, const Index& shape, const std::function<Cell(const Index&)>& cell_at) {
  Value result{.dtype = dtype, .shape = shape, .cells = {}};
  if (std::ranges::count(shape, 0) > 0) return result;
  for (Index index(shape.size());;) {
    result.cells.push_back(cell_at(index));
    std::size_t axis = shape.size();
    while (axis > 0 && ++index[axis - 1] == shape[axis - 1]) index[--axis] = 0;
    if (axis == 0) return result;
  }
}

Value from_array(const Array& array) {
  const Shape shape = array.shape();
  Value result{.dtype = array.dtype(), .shape = {shape.begin(), shape.end()}, .cells = {}};
  const auto take = [&](const auto& elements) {
    for (const auto element : elements)
      result.cells.push_back({.value = static_cast<long double>(element)});
  };
  if (array.dtype() == DType::boolean) take(array.to_vector<bool>());
  if (array.dtype() == DType::i32) take(array.to_vector<std::int32_t>());
  if (array.dtype() == DType::i64) take(array.to_vector<std::int64_t>());
  if (array.dtype() == DType::f32) take(array.to_vector<float>());
  if (array.dtype() == DType::f64) take(array.to_vector<double>());
  return result;
}

DType common_dtype(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  return is_floating(a) || is_floating(b) ? DType::f64 : DType::i64;
}

bool broadcast_together(const Index& a, const Index& b, Index& result) {
  result.assign(std::max(a.size(), b.size()), 1);
  for (std::size_t back = 1; back <= result.size(); ++back) {
    const std::int64_t x = back <= a.size() ? a[a.size() - back] : 1;
    const std::int64_t y = back <= b.size() ? b[b.size() - back] : 1;
    if (x != y && x != 1 && y != 1) return false;
    result[result.size() - back] = x == 1 ? y : x;
  }
  return true;
}

Value astype(const Value& x, DType dtype) {
  return make(dtype, x.shape, [&](const Index& i) { return convert(x.at(i), x.dtype, dtype); });
}

Value unary(const std::string& name, const Value& x) {
  static const std::map<std::string, double (*)(double, double)> functions{
      {"negative", [](double v, double) { return -v; }},
      {"abs", [](double v, double) { return std::abs(v); }},
      {"exp", [](double v, double) { return std::exp(v); }},
      {"log", [](double v, double) { return std::log(v); }},
      {"log1p", [](double v, double) { return std::log1p(v); }},
      {"sqrt", [](double v, double) { return std::sqrt(v); }},
      {"sin", [](double v, double) { return std::sin(v); }},
      {"cos", [](double v, double) { return std::cos(v); }},
      {"tanh", [](double v, double) { return std::tanh(v); }},
      {"erf", [](double v, double) { return std::erf(v); }},
      {"sigmoid", [](double v, double) { return 1 / (1 + std::exp(-v)); }},
  };
  const bool keeps_dtype = name == "negative" || name == "abs";
  const Value in = keeps_dtype || is_floating(x.dtype) ? x : astype(x, DType::f64);
  return make(in.dtype, in.shape, [&](const Index& i) {
    const Cell& cell = in.at(i);
    if (is_floating(in.dtype)) {
      return apply(in.dtype, keeps_dtype || name == "sqrt" ? 0 : 8, cell, {}, functions.at(name));
    }
    return name == "negative" || cell.value < 0 ? combine("subtract", in.dtype, {}, cell) : cell;
  });
}

Value binary(const std::string& name, const Value& a, const Value& b) {
  const bool relation =
      name.find("equal") != std::string::npos || name == "less" || name == "greater";
  DType dtype = common_dtype(a.dtype, b.dtype);
  if (name == "divide" && !is_floating(dtype)) dtype = DType::f64;
  const Value x = astype(a, dtype);
  const Value y = astype(b, dtype);
  Index shape;
  broadcast_together(a.shape, b.shape, shape);
  return make(relation ? DType::boolean : dtype, shape, [&](const Index& i) {
    return relation ? relate(name, x.at(i), y.at(i)) : combine(name, dtype, x.at(i), y.at(i));
  });
}

Value where(const Value& condition, const Value& a, const Value& b) {
  const DType dtype = common_dtype(a.dtype, b.dtype);
  const Value chosen = astype(condition, DType::boolean);
  const Value x = astype(a, dtype);
  const Value y = astype(b, dtype);
  Index pair;
  Index shape;
  broadcast_together(a.shape, b.shape, pair);
  broadcast_together(condition.shape, pair, shape);
  return make(dtype, shape, [&](const Index& i) {
    if (chosen.at(i).slack > 0) return kUnknown;
    return chosen.at(i).value != 0 ? x.at(i) : y.at(i);
  });
}

Value reduce(const std::string& name, const Value& x, const Index& axes, bool keepdims) {
  DType dtype = x.dtype;
  if (!is_floating(dtype) && name == "sum") dtype = DType::i64;
  if (!is_floating(dtype) && name == "mean") dtype = DType::f64;
  const Value in = astype(x, dtype);
  Index outer = x.shape;
  Index inner(x.shape.size(), 1);
  for (const std::int64_t axis : axes) std::swap(outer[axis], inner[axis]);

  Value result = make(dtype, outer, [&](const Index& i) {
    const std::vector<Cell> terms = make(dtype, inner, [&](Index j) {
                                      std::ranges::transform(i, j, j.begin(), std::plus());
                                      return in.at(j);
                                    }).cells;
    if (name == "sum") return total_of(dtype, terms);
    const Cell count{.value = static_cast<long double>(terms.size())};
    if (name == "mean") return combine("divide", dtype, total_of(dtype, terms), count);
    Cell best = terms.at(0);
    double slack = 0;
    for (const Cell& term : terms) {
      best = combine(name + "imum", dtype, {.value = best.value}, {.value = term.value});
      slack = std::max(slack, term.slack);
    }
    return Cell{.value = best.value, .slack = slack};
  });
  if (keepdims) return result;
  result.shape.clear();
  for (std::int64_t axis = 0; axis < std::ssize(outer); ++axis) {
    if (std::ranges::count(axes, axis) == 0) result.shape.push_back(outer[axis]);
  }
  return result;
}

Value matmul(const Value& a, const Value& b) {
  // The products as [..., row, inner, column], to be summed over the inner axis.
  Value left = a;
  Value right = b;
  if (a.shape.size() == 1) left.shape.insert(left.shape.begin(), 1);
  if (b.shape.size() == 1) right.shape.push_back(1);
  left.shape.push_back(1);
  right.shape.insert(right.shape.end() - 2, 1);
  const Value products = binary("multiply", left, right);
  const Value sums = reduce("sum", products, {std::ssize(products.shape) - 2}, /*keepdims=*/false);

  Value result = astype(sums, products.dtype);
  if (a.shape.size() == 1) result.shape.erase(result.shape.end() - 2);
  if (b.shape.size() == 1) result.shape.pop_back();
  return result;
}

Verdict compare(const Array& got, const Value& wanted) {
  const Value actual = from_array(got);
  Verdict verdict{.mismatch = "", .elements = wanted.cells.size()};
  if (actual.dtype != wanted.dtype || actual.shape != wanted.shape) {
    verdict.mismatch =
        fmt::format("got {}[{}], not {}[{}]", name_of(actual.dtype), fmt::join(actual.shape, ", "),
                    name_of(wanted.dtype), fmt::join(wanted.shape, ", "));
    return verdict;
  }
  for (std::size_t i = 0; i < wanted.cells.size(); ++i) {
    const auto [value, slack] = wanted.cells[i];
    const long double seen = actual.cells[i].value;
    if (slack < 1e-3) ++verdict.tightly_checked;
    if (std::isinf(slack) || seen == value || (std::isnan(seen) && std::isnan(value))) continue;
    if (std::abs(seen - value) <= slack) continue;
    verdict.mismatch = fmt::format("element {} is {}, not {} within {}", i, seen, value, slack);
    break;
  }
  return verdict;
}

}  // namespace jitkeep::reference
