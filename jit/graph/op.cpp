#include "jit/graph/op.h"

#include <array>

#include "support/fail.h"

namespace jitkeep {
namespace {

constexpr auto kOps = std::to_array<OpInfo>({
    {.op = Op::argument, .name = "argument", .kind = OpKind::source},
    {.op = Op::capture, .name = "capture", .kind = OpKind::source},
    {.op = Op::constant, .name = "constant", .kind = OpKind::source},
    {.op = Op::splat, .name = "splat", .kind = OpKind::source},
    {.op = Op::reshape, .name = "reshape", .kind = OpKind::view},
    {.op = Op::transpose, .name = "transpose", .kind = OpKind::view},
    {.op = Op::broadcast, .name = "broadcast_to", .kind = OpKind::view},
    {.op = Op::slice, .name = "slice", .kind = OpKind::view},
    {.op = Op::concatenate, .name = "concatenate", .kind = OpKind::concatenate},
    {.op = Op::matmul, .name = "matmul", .kind = OpKind::matmul},
    {.op = Op::sum, .name = "sum", .kind = OpKind::reduction, .combiner = Op::add},
    {.op = Op::max, .name = "max", .kind = OpKind::reduction, .combiner = Op::maximum},
    {.op = Op::min, .name = "min", .kind = OpKind::reduction, .combiner = Op::minimum},
    {.op = Op::convert, .name = "astype"},
    {.op = Op::negative, .name = "negative", .typing = Typing::numeric},
    {.op = Op::abs, .name = "abs"},
    {.op = Op::exp, .name = "exp", .typing = Typing::real},
    {.op = Op::log, .name = "log", .typing = Typing::real},
    {.op = Op::log1p, .name = "log1p", .typing = Typing::real},
    {.op = Op::sqrt, .name = "sqrt", .typing = Typing::real},
    {.op = Op::sin, .name = "sin", .typing = Typing::real},
    {.op = Op::cos, .name = "cos", .typing = Typing::real},
    {.op = Op::tanh, .name = "tanh", .typing = Typing::real},
    {.op = Op::sigmoid, .name = "sigmoid", .typing = Typing::real},
    {.op = Op::add, .name = "add", .commutative = true},
    {.op = Op::subtract, .name = "subtract", .typing = Typing::numeric},
    {.op = Op::multiply, .name = "multiply", .commutative = true},
    {.op = Op::divide, .name = "divide", .typing = Typing::real},
    {.op = Op::pow, .name = "pow", .typing = Typing::numeric},
    {.op = Op::minimum, .name = "minimum", .commutative = true},
    {.op = Op::maximum, .name = "maximum", .commutative = true},
    {.op = Op::equal, .name = "equal", .typing = Typing::comparison, .commutative = true},
    {.op = Op::not_equal, .name = "not_equal", .typing = Typing::comparison, .commutative = true},
    {.op = Op::less, .name = "less", .typing = Typing::comparison},
    {.op = Op::less_equal, .name = "less_equal", .typing = Typing::comparison},
    {.op = Op::where, .name = "where"},
});

constexpr bool in_order() {
  for (std::size_t i = 0; i < kOps.size(); ++i) {
    if (static_cast<std::size_t>(kOps[i].op) != i) return false;
  }
  return true;
}
static_assert(in_order());

}  // namespace

const OpInfo& info(Op op) {
  const auto index = static_cast<std::size_t>(op);
  if (index >= kOps.size()) fail(ErrorCode::corrupt_data, "unknown operation {}", index);
  return kOps[index];
}

}  // namespace jitkeep
