#include "jit/trace/operation.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace jitkeep {
namespace {

constexpr std::size_t kOperandsShown = 8;

std::string describe(const Operand& operand) {
  if (const Tensor* const tensor = operand.tensor()) {
    if (Trace::maker_of(*tensor) == nullptr) return "unassigned";
    return to_string(TensorType{tensor->dtype(), tensor->shape()});
  }
  const auto* const real = std::get_if<double>(&operand.value());
  const Bytes value = real != nullptr
                          ? element_bytes(operand.dtype(), *real)
                          : element_bytes(operand.dtype(), std::get<std::int64_t>(operand.value()));
  return format_elements(operand.dtype(), value);
}

}  // namespace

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
  }
  if (trace_ == nullptr) fail(ErrorCode::outside_trace, "it works only inside a jitted function");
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

Tensor Operation::add(Node node) const {
  if (const auto problem = shape_problem(node.type.shape)) {
    fail(ErrorCode::invalid_argument, "{}", *problem);
  }
  return trace_->add(std::move(node));
}

Tensor Operation::add(Op op, const TensorType& type, std::initializer_list<Tensor> operands,
                      std::vector<std::int64_t> attributes) const {
  Node node{.op = op, .type = type, .attributes = std::move(attributes)};
  node.operands.reserve(operands.size());
  for (const Tensor& operand : operands) node.operands.push_back(Trace::id_of(operand));
  return add(std::move(node));
}

Tensor Operation::splat(const Operand& number, const TensorType& type) const {
  if (const auto* const real = std::get_if<double>(&number.value())) {
    return add({.op = Op::splat, .type = type, .data = element_bytes(type.dtype, *real)});
  }
  const auto integer = std::get<std::int64_t>(number.value());
  if (type.dtype == DType::i32 && !std::in_range<std::int32_t>(integer)) {
    fail(ErrorCode::wrong_dtype, "{} does not fit in i32; use astype to widen the tensor", integer);
  }
  return add({.op = Op::splat, .type = type, .data = element_bytes(type.dtype, integer)});
}

Tensor Operation::coerce(const Operand& operand, const TensorType& type) const {
  if (operand.tensor() == nullptr) return splat(operand, type);
  const Tensor& x = *operand.tensor();
  // Broadcast first, so that the conversion fuses with its user.
  if (x.shape() != type.shape) return coerce(view(Op::broadcast, x, type.shape), type);
  return x.dtype() == type.dtype ? x : add(Op::convert, type, {x});
}

Tensor Operation::view(Op op, const Tensor& x, const Shape& shape,
                       std::vector<std::int64_t> attributes) const {
  const TensorType type{x.dtype(), shape};
  const Node& source = trace_->node_of(x);
  if (source.op == Op::splat) return add({.op = Op::splat, .type = type, .data = source.data});
  return add(op, type, {x}, std::move(attributes));
}

Tensor Operation::reshaped(const Tensor& x, const Shape& shape) const {
  return x.shape() == shape ? x : view(Op::reshape, x, shape);
}

Shape Operation::broadcast(const Shape& a, const Shape& b) const {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  std::size_t position = result.size() - shorter.size();
  for (const std::int64_t extent : shorter) {
    std::int64_t& other = result[position++];
    if (other == 1) other = extent;
    if (extent != 1 && extent != other) {
      fail(ErrorCode::shape_mismatch, "shapes {} and {} do not broadcast together", to_string(a),
           to_string(b));
    }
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
