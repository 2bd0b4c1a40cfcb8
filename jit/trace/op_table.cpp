// Each operation's name, kind, typing and gradient. An elementwise one has besides only its line in
// elementwise.cpp, and its meaning for one element in each back end's graph/ folder.
#include <array>
#include <numbers>

#include <jitkeep/ops.h>

#include "jit/graph/op.h"
#include "jit/trace/gradients/pullback.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

using P = const Pullback&;

constexpr OpInfo row(Op op, std::string_view name, OpKind kind, GradientRule gradient = nullptr) {
  return {.op = op, .name = name, .kind = kind, .gradient = gradient};
}

constexpr OpInfo row(Op op, std::string_view name, Typing typing, GradientRule gradient = nullptr) {
  return {.op = op, .name = name, .typing = typing, .gradient = gradient};
}

constexpr OpInfo commutative(OpInfo info) {
  info.commutative = true;
  return info;
}

constexpr OpInfo reduction(Op op, std::string_view name, Op combiner, GradientRule gradient) {
  return {.op = op,
          .name = name,
          .kind = OpKind::reduction,
          .combiner = combiner,
          .gradient = gradient};
}

/// Of minimum and maximum. A tie is shared.
Tensor pull_choice(P p) { return where(p.x == p.y, where(p.other() == p.y, p.g / 2, p.g), 0); }

/// Where the formulas would give 0 * inf, the limit is 0.
Tensor pull_power(P p) {
  const Tensor other = p.other();
  if (p.position == 0) return p.g * other * pow(p.x, where(other == 0, 1, other - 1));
  return p.g * p.y * log(where(other == 0, 1, other));
}

constexpr auto kOps = std::to_array<OpInfo>({
    row(Op::argument, "argument", OpKind::source),
    row(Op::capture, "capture", OpKind::source),
    row(Op::constant, "constant", OpKind::source),
    row(Op::splat, "splat", OpKind::source),
    row(Op::reshape, "reshape", OpKind::view, [](P p) { return reshape(p.g, p.x.shape()); }),
    row(Op::transpose, "transpose", OpKind::view, pull_transpose),
    row(Op::broadcast, "broadcast_to", OpKind::view, pull_broadcast),
    row(Op::slice, "slice", OpKind::view, pull_slice),
    row(Op::concatenate, "concatenate", OpKind::concatenate, pull_concatenate),
    row(Op::matmul, "matmul", OpKind::matmul, pull_matmul),
    reduction(Op::sum, "sum", Op::add, pull_sum),
    reduction(Op::max, "max", Op::maximum, pull_extreme),
    reduction(Op::min, "min", Op::minimum, pull_extreme),
    row(Op::convert, "astype", Typing::any, [](P p) { return p.g; }),
    row(Op::negative, "negative", Typing::numeric, [](P p) { return -p.g; }),
    row(Op::abs, "abs", Typing::any,
        [](P p) { return where(p.x > 0, p.g, where(p.x < 0, -p.g, 0)); }),
    row(Op::exp, "exp", Typing::real, [](P p) { return p.g * p.y; }),
    row(Op::log, "log", Typing::real, [](P p) { return p.g / p.x; }),
    row(Op::log1p, "log1p", Typing::real, [](P p) { return p.g / (1 + p.x); }),
    row(Op::sqrt, "sqrt", Typing::real, [](P p) { return p.g / (2 * p.y); }),
    row(Op::sin, "sin", Typing::real, [](P p) { return p.g * cos(p.x); }),
    row(Op::cos, "cos", Typing::real, [](P p) { return -p.g * sin(p.x); }),
    row(Op::tanh, "tanh", Typing::real, [](P p) { return p.g * (1 - p.y) * (1 + p.y); }),
    row(Op::sigmoid, "sigmoid", Typing::real, [](P p) { return p.g * p.y * (1 - p.y); }),
    commutative(row(Op::add, "add", Typing::any, [](P p) { return p.g; })),
    row(Op::subtract, "subtract", Typing::numeric,
        [](P p) { return p.position == 0 ? p.g : -p.g; }),
    commutative(row(Op::multiply, "multiply", Typing::any, [](P p) { return p.g * p.other(); })),
    row(Op::divide, "divide", Typing::real,
        [](P p) { return p.position == 0 ? p.g / p.other() : -p.g * p.y / p.x; }),
    row(Op::pow, "pow", Typing::numeric, pull_power),
    commutative(row(Op::minimum, "minimum", Typing::any, pull_choice)),
    commutative(row(Op::maximum, "maximum", Typing::any, pull_choice)),
    commutative(row(Op::equal, "equal", Typing::comparison)),
    commutative(row(Op::not_equal, "not_equal", Typing::comparison)),
    row(Op::less, "less", Typing::comparison),
    row(Op::less_equal, "less_equal", Typing::comparison),
    row(Op::where, "where", Typing::any,
        [](P p) {
          return p.position == 1 ? where(p.operand(0), p.g, 0) : where(p.operand(0), 0, p.g);
        }),
    row(Op::erf, "erf", Typing::real,
        [](P p) { return p.g * (2 * std::numbers::inv_sqrtpi) * exp(-p.x * p.x); }),
    row(Op::shift_right, "shift_right", Typing::any),
    row(Op::threefry, "threefry", Typing::any),
    row(Op::iota, "iota", OpKind::source),
    row(Op::windows, "windows", OpKind::view, pull_windows),
    row(Op::pad, "pad", OpKind::pad, pull_pad),
    row(Op::gather, "gather", OpKind::gather, pull_gather),
    row(Op::scatter, "scatter", OpKind::scatter, pull_scatter),
    row(Op::scatter_add, "scatter_add", OpKind::scatter, pull_scatter),
    row(Op::variable, "variable", OpKind::marker, [](P p) { return p.g; }),
    row(Op::stop_gradient, "stop_gradient", OpKind::marker),
    row(Op::parameter, "parameter", OpKind::source),
    row(Op::result, "result", OpKind::result),
    row(Op::scan, "scan", OpKind::control),
    row(Op::while_loop, "while_loop", OpKind::control),
    row(Op::cond, "cond", OpKind::control),
    row(Op::floor_divide, "floor_divide", Typing::numeric),
    row(Op::remainder, "remainder", Typing::numeric,
        [](P p) { return p.position == 0 ? p.g : -p.g * floor_divide(p.other(), p.x); }),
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
