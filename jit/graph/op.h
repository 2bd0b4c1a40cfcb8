#pragma once

#include <cstdint>
#include <string_view>

namespace jitkeep {

/// The values are part of every key: add new ones at the end. A comment names what the operation
/// keeps in its node.
enum class Op : std::uint8_t {
  argument,  ///< attributes: its position among the arrays of the call; extents: its strides
  capture,   ///< attributes: its position among the hidden arguments
  constant,  ///< data: all the elements
  splat,     ///< data: the one value of every element; or extents: its bits, if they are dynamic
  reshape,
  transpose,  ///< attributes: the operand's axis for each axis
  broadcast,
  slice,        ///< attributes: the operand's axis and the step, for each axis; extents: the starts
  concatenate,  ///< attributes: the axis; extents: where each operand starts along it, and the end
  matmul,       ///< Both operands have the result's batch axes.
  sum,          ///< attributes: the reduced axes in order; so too for max and min
  max,
  min,
  convert,
  negative,
  abs,
  exp,
  log,
  log1p,
  sqrt,
  sin,
  cos,
  tanh,
  sigmoid,
  add,  ///< Logical or, for bool.
  subtract,
  multiply,  ///< Logical and, for bool.
  divide,
  pow,
  minimum,
  maximum,
  equal,
  not_equal,
  less,
  less_equal,
  where,
  erf,
  shift_right,  ///< Of i64s, shifting in zeros.
  threefry,     ///< Of an i64 key and counter. The low halves are the cipher's first words.
  iota,         ///< i64s that count up in row-major order. extents: the first
  windows,      ///< A slice of which two neighbouring axes run along the same one of the operand.
  pad,  ///< Puts the operand where the slice with its attributes and extents would look. data: the
        ///< rest
  gather,       ///< The first operand's elements at the second's row-major positions.
  scatter,      ///< The first operand, with the third at the second's positions, which all differ.
  scatter_add,  ///< As scatter, but it adds, and positions may repeat.
  variable,     ///< What a gradient is taken by.
  stop_gradient,
  parameter,   ///< attributes: the operand of its region's node that it stands for
  result,      ///< attributes: which result of a loop or branch
  scan,        ///< attributes: Roles, as for the next two; extents: the trip count
  while_loop,  ///< It runs while its first carry is true.
  cond,        ///< Its regions are for true and for false.
  floor_divide,
  remainder,
};

enum class OpKind : std::uint8_t {
  source,
  view,         ///< Other strides over the same elements.
  elementwise,  ///< Its operands have its shape.
  reduction,
  matmul,
  concatenate,
  pad,
  gather,
  scatter,
  marker,   ///< Its operand, to all but gradients. No canonical graph has one.
  control,  ///< It has regions, and only `result` nodes use it.
  result,
};

/// The dtype that an elementwise operation computes in, given its operands' common one.
enum class Typing : std::uint8_t {
  any,         ///< That one.
  numeric,     ///< That one, which must not be bool.
  real,        ///< As `numeric`, but integers become f64.
  comparison,  ///< That one; the result is bool.
};

class Tensor;
struct Pullback;

/// Traces the gradient of one operand, given that of the result.
using GradientRule = Tensor (*)(const Pullback& pullback);

struct OpInfo {
  Op op;
  std::string_view name;
  OpKind kind = OpKind::elementwise;
  Typing typing = Typing::any;
  bool commutative = false;
  Op combiner = Op::add;            ///< What a reduction folds with.
  GradientRule gradient = nullptr;  ///< Null where none flows, and for what has regions.
};

/// Its row of jit/trace/op_table.cpp. Throws ErrorCode::corrupt_data for a value that is no Op.
const OpInfo& info(Op op);

}  // namespace jitkeep
