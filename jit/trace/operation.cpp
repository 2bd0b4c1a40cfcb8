#include "jit/trace/operation.h"

#include <fmt/ranges.h>

#include "support/text/text.h"

namespace jitkeep {
namespace {

constexpr std::size_t kOperandsShown = 8;

/// The others only move elements about.
bool is_arithmetic(Op op) {
  const OpKind kind = info(op).kind;
  return kind == OpKind::reduction || kind == OpKind::matmul || op == Op::scatter_add ||
         (kind == OpKind::elementwise && op != Op::convert && op != Op::where);
}

}  // namespace

Extents extents_of(const Operand& operand) {
  return operand.tensor() != nullptr ? extents_of(*operand.tensor()) : Extents();
}

Axes all_axes(const Tensor& x) {
  Axes axes;
  while (axes.size() < x.rank()) axes.push_back(std::ssize(axes));
  return axes;
}

Operation::Operation(std::string_view name, std::vector<Operand> operands)
    : name_(name), operands_(std::move(operands)), trace_(Trace::current()) {
  for (const Operand& operand : operands_) {
    const Tensor* const tensor = operand.tensor();
    if (tensor == nullptr) continue;
    const std::string* const maker = Trace::maker_of(*tensor);
    if (maker == nullptr) fail(ErrorCode::invalid_argument, "a tensor was never given a value");
    if (trace_ == nullptr || !trace_->made(*tensor)) {
      fail(ErrorCode::outside_trace,
           "a tensor of {} was used outside its trace; a tensor serves only the call and the "
           "thread that made it, so return it or pass it as an argument",
           printable(*maker));
    }
    if (!trace_->is_in_scope(*tensor)) {
      fail(ErrorCode::outside_trace,
           "a tensor was used outside the loop body or branch that made it; return it from there");
    }
  }
  if (trace_ == nullptr) fail(ErrorCode::outside_trace, "it works only inside a jitted function");
}

std::string Operation::describe(const Operand& operand) const {
  if (const Tensor* const tensor = operand.tensor()) {
    if (Trace::maker_of(*tensor) == nullptr) return "unassigned";
    if (trace_ != nullptr && trace_->made(*tensor) && trace_->is_in_scope(*tensor)) {
      return to_string(type_of(*tensor));
    }
    return to_string(TensorType{tensor->dtype(), tensor->shape()});
  }
  if (const auto* const length = std::get_if<Length>(&operand.value())) {
    return to_string(Trace::extent_of(*length));
  }
  const auto* const real = std::get_if<double>(&operand.value());
  const Bytes value = real != nullptr
                          ? element_bytes(operand.dtype(), *real)
                          : element_bytes(operand.dtype(), std::get<std::int64_t>(operand.value()));
  return format_elements(operand.dtype(), value);
}

std::string Operation::message(std::string_view problem) const {
  std::vector<std::string> shown;
  for (const Operand& operand : operands_) {
    shown.push_back(shown.size() < kOperandsShown ? describe(operand) : "...");
    if (shown.size() > kOperandsShown) break;
  }
  return fmt::format("{}{}({}): {}", trace_ != nullptr ? trace_->location() + ": " : "", name_,
                     fmt::join(shown, ", "), problem);
}

void Operation::require(Condition condition, std::string_view problem) const {
  if (condition.subject.fixed()) fail(ErrorCode::shape_mismatch, "{}", problem);
  Conditions& conditions = trace_->conditions();
  if (conditions.contains(condition)) return;
  conditions.emplace(std::move(condition), ConditionError{conditions.size(), message(problem)});
}

void Operation::check_shape(const Extents& shape) const {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::invalid_argument, "it needs {} axes, and a tensor has at most {}", shape.size(),
         kMaxRank);
  }
  Shape least;
  for (const Extent& extent : shape) least.push_back(extent.fixed().value_or(1));
  if (const auto problem = shape_problem(least)) fail(ErrorCode::invalid_argument, "{}", *problem);
}

void Operation::check_dtype(DType dtype) const {
  if (dtype > DType::bf16) fail(ErrorCode::wrong_dtype, "the dtype is unknown");
}

Tensor Operation::add(Node node, std::span<const Tensor> operands) const {
  check_shape(node.type.shape);
  const DType dtype = node.type.dtype;
  const bool widens = is_arithmetic(node.op);
  if (widens && is_half(dtype)) node.type.dtype = DType::f32;
  node.operands.reserve(operands.size());
  for (const Tensor& x : operands) {
    node.operands.push_back(
        trace_->use(widens && is_half(x.dtype()) ? converted(x, DType::f32) : x));
  }
  return converted(trace_->add(std::move(node)), dtype);
}

Tensor Operation::add(Op op, NodeType type, std::initializer_list<Tensor> operands,
                      std::vector<std::int64_t> attributes) const {
  return add({.op = op, .type = std::move(type), .attributes = std::move(attributes)}, operands);
}

Tensor Operation::splat(const Operand& number, const NodeType& type) const {
  if (const auto* const real = std::get_if<double>(&number.value())) {
    return add({.op = Op::splat, .type = type, .data = element_bytes(type.dtype, *real)});
  }
  const auto integer = std::get<std::int64_t>(number.value());
  if (type.dtype == DType::i32 && !std::in_range<std::int32_t>(integer)) {
    fail(ErrorCode::wrong_dtype, "{} does not fit in i32; use astype to widen the tensor", integer);
  }
  return add({.op = Op::splat, .type = type, .data = element_bytes(type.dtype, integer)});
}

Tensor Operation::coerce(const Operand& operand, const NodeType& type) const {
  if (const auto* const length = std::get_if<Length>(&operand.value())) {
    return coerce(counting({}, Trace::extent_of(*length)), type);
  }
  if (operand.tensor() == nullptr) return splat(operand, type);
  const Tensor& x = *operand.tensor();
  // Broadcast first, so that the conversion fuses with its user.
  return converted(extents_of(x) == type.shape ? x : view(Op::broadcast, x, type.shape),
                   type.dtype);
}

Tensor Operation::converted(const Tensor& x, DType dtype) const {
  if (x.dtype() == dtype) return Trace::with_weakness(x, false);
  // So a back end needs few conversions for a half. Only from f64 to f16 does NumPy round once.
  const bool is_direct = x.dtype() == DType::f32 || dtype == DType::f32 ||
                         (x.dtype() == DType::f64 && dtype == DType::f16);
  const bool through_f32 = (is_half(x.dtype()) || is_half(dtype)) && !is_direct;
  return add(Op::convert, {dtype, extents_of(x)}, {through_f32 ? converted(x, DType::f32) : x});
}

Tensor Operation::view(Op op, const Tensor& x, const Extents& shape,
                       std::vector<std::int64_t> attributes, Extents starts) const {
  const NodeType type{x.dtype(), shape};
  const Node& source = trace_->node_of(x);
  if (source.op == Op::splat) return add({.op = Op::splat, .type = type, .data = source.data});
  return add(
      {.op = op, .type = type, .attributes = std::move(attributes), .extents = std::move(starts)},
      {&x, 1});
}

Tensor Operation::reshaped(const Tensor& x, const Extents& shape) const {
  return extents_of(x) == shape ? x : view(Op::reshape, x, shape);
}

Tensor Operation::counting(const Extents& shape, const Extent& first) const {
  return add({.op = Op::iota, .type = {DType::i64, shape}, .extents = {first}});
}

Extents Operation::shape(const Shape& given) const {
  Extents shape;
  for (std::int64_t axis = 0; axis < std::ssize(given); ++axis) {
    shape.push_back(Trace::extent_of(given.length(axis)));
  }
  check_shape(shape);
  for (const Extent& extent : shape) {
    require_at_least(extent, 0, "shape {} has a negative length", shape);
  }
  return shape;
}

Extents Operation::broadcast(const Extents& a, const Extents& b) const {
  Extents result = a.size() >= b.size() ? a : b;
  const Extents& shorter = a.size() >= b.size() ? b : a;
  std::size_t position = result.size() - shorter.size();
  for (const Extent& extent : shorter) {
    Extent& other = result[position++];
    if (extent == 1) continue;
    if (other == 1) other = extent;
    require_equal(extent, other, "shapes {} and {} do not broadcast together{}", a, b,
                  extent.fixed() && other.fixed() ? "" : " (a dynamic length is never stretched)");
    if (extent.fixed()) other = extent;
  }
  return result;
}

std::size_t Operation::axis(std::int64_t given, std::size_t rank) const {
  const auto count = static_cast<std::int64_t>(rank);
  if (given < -count || given >= count) {
    fail(ErrorCode::invalid_argument, "there is no axis {} at rank {}", given, rank);
  }
  return given < 0 ? given + count : given;
}

std::array<bool, kMaxRank> Operation::axis_set(const Axes& axes, std::size_t rank) const {
  std::array<bool, kMaxRank> named{};
  for (const std::int64_t given : axes) {
    if (std::exchange(named.at(axis(given, rank)), true)) {
      fail(ErrorCode::invalid_argument, "axes {} name one axis twice", to_string(axes));
    }
  }
  return named;
}

}  // namespace jitkeep
