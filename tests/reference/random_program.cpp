#include "random_program.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace jitkeep::test {
namespace {

using reference::Index;

constexpr std::int64_t kMostElements = 1200;

std::int64_t count_of(const Index& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

template <class Function>
using Named = std::pair<const char*, Function*>;

constexpr auto kUnary = std::to_array<Named<Tensor(const Tensor&)>>({{"negative", negative},
                                                                     {"abs", abs},
                                                                     {"exp", exp},
                                                                     {"log", log},
                                                                     {"log1p", log1p},
                                                                     {"sqrt", sqrt},
                                                                     {"sin", sin},
                                                                     {"cos", cos},
                                                                     {"tanh", tanh},
                                                                     {"sigmoid", sigmoid},
                                                                     {"erf", erf}});

/// The first five are not defined for bool.
constexpr auto kBinary = std::to_array<Named<Tensor(const Operand&, const Operand&)>>(
    {{"subtract", subtract},
     {"divide", divide},
     {"floor_divide", floor_divide},
     {"remainder", remainder},
     {"pow", pow},
     {"add", add},
     {"multiply", multiply},
     {"minimum", minimum},
     {"maximum", maximum},
     {"equal", equal},
     {"not_equal", not_equal},
     {"less", less},
     {"less_equal", less_equal},
     {"greater", greater},
     {"greater_equal", greater_equal}});

constexpr auto kReductions = std::to_array<Named<Tensor(const Tensor&, const Axes&, bool)>>(
    {{"sum", sum}, {"mean", mean}, {"max", max}, {"min", min}});

}  // namespace

RandomProgram::RandomProgram(unsigned seed, unsigned stretch) : random_(seed), stretch_(stretch) {
  Index shape(below(12) == 0 ? 5 + below(4) : below(4));
  do {
    std::ranges::generate(shape, [&] { return shape.size() > 4 ? 1 + below(3) : some_length(); });
  } while (count_of(shape) > kMostElements);

  const DType usual = some_dtype();
  for (Array& argument : arguments_) {
    auto [array, value] = some_array(below(3) == 0 ? some_dtype() : usual, shape);
    argument = array;
    listing_ += fmt::format("v{}: {}{} with strides {}\n", values_.size(), name_of(array.dtype()),
                            to_string(array.shape()), to_string(array.strides()));
    values_.push_back(std::move(value));
    if (!shape.empty() && below(2) == 0) shape[below(std::ssize(shape))] = 1;
  }

  using P = RandomProgram;
  constexpr std::array kKinds{&P::add_unary,      &P::add_unary,     &P::add_binary,
                              &P::add_binary,     &P::add_binary,    &P::add_scalar_arithmetic,
                              &P::add_where,      &P::add_astype,    &P::add_reduction,
                              &P::add_reduction,  &P::add_matmul,    &P::add_reshape,
                              &P::add_transpose,  &P::add_broadcast, &P::add_slice,
                              &P::add_concatenate};
  for (const std::int64_t wanted = 2 + below(12); std::ssize(statements_) < wanted;) {
    (this->*one_of(kKinds))(some_value());
  }
  results_ = {values_.size() - 1, static_cast<std::size_t>(below(std::ssize(values_)))};
  listing_ += fmt::format("return v{}, v{}\n", results_[0], results_[1]);
}

std::tuple<Tensor, Tensor> RandomProgram::operator()(const Tensor& a, const Tensor& b,
                                                     const Tensor& c) const {
  Tensors tensors{a, b, c};
  for (const Statement& statement : statements_) tensors.push_back(statement(tensors));
  return {tensors[results_[0]], tensors[results_[1]]};
}

// Around the widths of vectors, where loops change their form.
std::int64_t RandomProgram::some_length() {
  static constexpr std::array kLengths{1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 32, 37, 150};
  const std::int64_t drawn = below(std::ssize(kLengths));
  const std::int64_t stretched =
      drawn == 0 ? 0 : 1 + (drawn - 1 + stretch_) % (std::ssize(kLengths) - 1);
  return below(50) == 0 ? 0 : kLengths.at(stretched);
}

DType RandomProgram::some_dtype() {
  return below(3) == 0 ? DType::f32 : static_cast<DType>(below(5));
}

std::size_t RandomProgram::some_value() {
  return below(3) > 0 ? values_.size() - 1 : below(std::ssize(values_));
}

Index RandomProgram::some_order(std::size_t rank) {
  Index order;
  for (std::int64_t axis = 0; std::cmp_less(axis, rank); ++axis)
    order.insert(order.begin() + below(axis + 1), axis);
  return order;
}

template <class T>
std::pair<Array, reference::Value> RandomProgram::some_array_of(const Index& shape) {
  // Half are views whose axes are shuffled, reversed, spread out or repeated.
  const bool plain = below(2) == 0;
  Index order = some_order(shape.size());
  if (plain) std::ranges::sort(order, std::greater());
  Index strides(shape.size());
  std::int64_t size = 1;
  std::int64_t offset = 0;
  for (const std::int64_t axis : order) {
    strides[axis] = size * (plain ? 1 : one_of(std::array{1, 1, 1, -1, -1, 2, 0}));
    const std::int64_t span = std::abs(strides[axis]) * std::max<std::int64_t>(shape[axis] - 1, 0);
    if (strides[axis] < 0) offset += span;
    size += span;
  }

  const std::shared_ptr<T[]> memory(new T[size]);  // NOLINT(modernize-avoid-c-arrays): for bool.
  viewed_memory_.push_back(memory);
  const std::span<T> elements(memory.get(), size);
  std::minstd_rand of_elements(
      random_());  // So that what is drawn next does not depend on the size.
  const auto below = [&](std::int64_t bound) {
    return static_cast<std::int64_t>(of_elements()) % bound;
  };
  for (T& element : elements) {
    const double number = std::floating_point<T> ? static_cast<double>(below(2001) - 700) / 400
                                                 : static_cast<double>(below(7) - 2);
    element = std::same_as<T, bool> ? static_cast<T>(below(2)) : static_cast<T>(number);
  }
  return {Array::view(elements, shape, strides, offset),
          reference::make(dtype_of<T>, shape, [&](const Index& i) {
            const T element =
                elements[std::inner_product(i.begin(), i.end(), strides.begin(), offset)];
            return reference::Cell{.value = static_cast<long double>(element)};
          })};
}

std::pair<Array, reference::Value> RandomProgram::some_array(DType dtype, const Index& shape) {
  if (dtype == DType::boolean) return some_array_of<bool>(shape);
  if (dtype == DType::i32) return some_array_of<std::int32_t>(shape);
  if (dtype == DType::i64) return some_array_of<std::int64_t>(shape);
  return dtype == DType::f32 ? some_array_of<float>(shape) : some_array_of<double>(shape);
}

std::size_t RandomProgram::add(const std::string& text, Value value, Statement statement) {
  listing_ += fmt::format("v{} = {}: {}[{}]\n", values_.size(), text, name_of(value.dtype),
                          fmt::join(value.shape, ", "));
  values_.push_back(std::move(value));
  statements_.push_back(std::move(statement));
  return values_.size() - 1;
}

std::size_t RandomProgram::add_constant(DType dtype, const Index& shape) {
  auto made = some_array(below(4) == 0 ? some_dtype() : dtype, shape);
  return add("constant", std::move(made.second),
             [array = made.first](const Tensors&) { return constant(array); });
}

/// A value that broadcasts to the shape of x.
std::size_t RandomProgram::partner_of(std::size_t x) {
  const Index shape = values_[x].shape;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const std::size_t y = below(std::ssize(values_));
    if (Index both; reference::broadcast_together(shape, values_[y].shape, both) && both == shape)
      return y;
  }
  return add_constant(values_[x].dtype,
                      {shape.begin() + below(std::ssize(shape) + 1), shape.end()});
}

void RandomProgram::add_unary(std::size_t x) {
  if (values_[x].dtype == DType::boolean) return;
  const auto op = one_of(kUnary);
  add(fmt::format("{}(v{})", op.first, x), reference::unary(op.first, values_[x]),
      [=](const Tensors& t) { return op.second(t[x]); });
}

void RandomProgram::add_binary(std::size_t x) {
  std::size_t y = partner_of(x);
  if (below(2) == 0) std::swap(x, y);
  const bool logical =
      reference::common_dtype(values_[x].dtype, values_[y].dtype) == DType::boolean;
  const auto op = one_of(std::span(kBinary)
                             .subspan(logical ? 5 : 0)
                             .first(below(2) == 0 ? 9 : 10 + (logical ? 0 : 5)));
  add(fmt::format("{}(v{}, v{})", op.first, x, y),
      reference::binary(op.first, values_[x], values_[y]),
      [=](const Tensors& t) { return op.second(t[x], t[y]); });
}

void RandomProgram::add_scalar_arithmetic(std::size_t x) {
  if (values_[x].dtype == DType::boolean) return;
  const auto op = one_of(kBinary);
  const std::int64_t number = below(4);
  const Value scalar{values_[x].dtype, {}, {{.value = static_cast<long double>(number)}}};
  add(fmt::format("{}(v{}, {})", op.first, x, number),
      reference::binary(op.first, values_[x], scalar),
      [=](const Tensors& t) { return op.second(t[x], number); });
}

void RandomProgram::add_where(std::size_t x) {
  const std::size_t condition = partner_of(x);
  const std::size_t y = partner_of(x);
  add(fmt::format("where(v{}, v{}, v{})", condition, x, y),
      reference::where(values_[condition], values_[x], values_[y]),
      [=](const Tensors& t) { return where(t[condition], t[x], t[y]); });
}

void RandomProgram::add_astype(std::size_t x) {
  const DType dtype = some_dtype();
  add(fmt::format("astype(v{})", x), reference::astype(values_[x], dtype),
      [=](const Tensors& t) { return t[x].astype(dtype); });
}

void RandomProgram::add_reduction(std::size_t x) {
  const Value& in = values_[x];
  const auto op = one_of(std::span(kReductions).first(in.cells.empty() ? 2 : 4));
  Index axes = some_order(in.shape.size());
  if (!axes.empty()) axes.resize(below(2) == 0 ? 1 : 1 + below(std::ssize(axes)));
  const bool keepdims = below(2) == 0;
  add(fmt::format("{}(v{}, [{}])", op.first, x, fmt::join(axes, ", ")),
      reference::reduce(op.first, in, axes, keepdims),
      [=](const Tensors& t) { return op.second(t[x], axes, keepdims); });
}

void RandomProgram::add_matmul(std::size_t x) {
  const Index shape = values_[x].shape;
  if (shape.empty()) return;
  const bool on_left = below(2) == 0;
  Index other = shape;
  const std::int64_t inner = on_left || shape.size() == 1 ? shape.back() : shape[shape.size() - 2];
  const std::int64_t free = some_length();
  if (free * count_of(shape) > 8 * kMostElements || (inner == 0 && free > 9)) return;
  other.resize(shape.size() > 2 && below(2) == 0 ? shape.size() - 2 : 0);
  other.insert(other.end(), {on_left ? inner : free, on_left ? free : inner});
  if (below(5) == 0) other = {inner};

  std::size_t y = add_constant(values_[x].dtype, other);
  if (!on_left) std::swap(x, y);
  add(fmt::format("matmul(v{}, v{})", x, y), reference::matmul(values_[x], values_[y]),
      [=](const Tensors& t) { return matmul(t[x], t[y]); });
}

void RandomProgram::add_reshape(std::size_t x) {
  Value value = values_[x];
  value.shape = {count_of(value.shape)};
  for (int attempt = 0; attempt < 4; ++attempt) {
    const std::int64_t factor = some_length();
    if (factor == 0 || value.shape[0] % factor != 0) continue;
    value.shape[0] /= factor;
    value.shape.push_back(factor);
  }
  add(fmt::format("reshape(v{})", x), value,
      [x, shape = value.shape](const Tensors& t) { return reshape(t[x], shape); });
}

void RandomProgram::add_transpose(std::size_t x) {
  const Value& in = values_[x];
  const Index order = some_order(in.shape.size());
  Index shape;
  for (const std::int64_t axis : order) shape.push_back(in.shape[axis]);
  Value value = reference::make(in.dtype, shape, [&](const Index& i) {
    Index source(i.size());
    for (std::size_t axis = 0; axis < i.size(); ++axis) source[order[axis]] = i[axis];
    return in.at(source);
  });
  add(fmt::format("transpose(v{}, [{}])", x, fmt::join(order, ", ")), std::move(value),
      [=](const Tensors& t) { return transpose(t[x], order); });
}

void RandomProgram::add_broadcast(std::size_t x) {
  const Value& in = values_[x];
  Index shape = in.shape;
  if (shape.size() < kMaxRank) shape.insert(shape.begin(), 1);
  for (std::int64_t& extent : shape) extent = extent == 1 && below(3) > 0 ? some_length() : extent;
  if (count_of(shape) > kMostElements) return;
  add(fmt::format("broadcast_to(v{})", x),
      reference::make(in.dtype, shape, [&](const Index& i) { return in.at(i); }),
      [=](const Tensors& t) { return broadcast_to(t[x], shape); });
}

void RandomProgram::add_slice(std::size_t x) {
  const Value& in = values_[x];
  if (in.cells.empty()) return;
  std::vector<Slice> slices;
  Index shape;
  for (const std::int64_t extent : in.shape) {
    const std::int64_t step = one_of(std::array{1, 1, 1, 2, 3, -1, -2});
    const std::int64_t skipped = below(std::min<std::int64_t>(extent, 3));
    slices.push_back({.start = step > 0 ? skipped : extent - 1 - skipped, .step = step});
    shape.push_back((extent - 1 - skipped) / std::abs(step) + 1);
  }
  Value value = reference::make(in.dtype, shape, [&](Index i) {
    for (std::size_t axis = 0; axis < i.size(); ++axis)
      i[axis] = *slices[axis].start + i[axis] * slices[axis].step;
    return in.at(i);
  });
  add(fmt::format("slice(v{})", x), std::move(value),
      [=](const Tensors& t) { return slice(t[x], slices); });
}

void RandomProgram::add_concatenate(std::size_t x) {
  Index shape = values_[x].shape;
  if (shape.empty() || count_of(shape) > kMostElements) return;
  const std::int64_t axis = below(std::ssize(shape));
  std::size_t y = partner_of(x);
  if (values_[y].shape != shape) {
    shape[axis] = below(4);
    y = add_constant(values_[x].dtype, shape);
  }
  const DType dtype = reference::common_dtype(values_[x].dtype, values_[y].dtype);
  const Value first = reference::astype(values_[x], dtype);
  const Value second = reference::astype(values_[y], dtype);
  shape[axis] = first.shape[axis] + second.shape[axis];
  Value value = reference::make(dtype, shape, [&](Index i) {
    if (i[axis] < first.shape[axis]) return first.at(i);
    i[axis] -= first.shape[axis];
    return second.at(i);
  });
  add(fmt::format("concatenate(v{}, v{}, axis {})", x, y, axis), std::move(value),
      [=](const Tensors& t) { return concatenate({t[x], t[y]}, axis); });
}

}  // namespace jitkeep::test
