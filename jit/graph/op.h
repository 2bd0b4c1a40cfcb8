#pragma once

#include <cstdint>
#include <string_view>

namespace jitkeep {

/// The values are part of every key: add new ones at the end. A comment names what the operation
/// keeps in its node's attributes or data.
enum class Op : std::uint8_t {
  argument,  ///< attributes: its position among the arrays of the call, then its strides
  capture,   ///< attributes: its position among the hidden arguments
  constant,  ///< data: all the elements
  splat,     ///< data: the one value of every element
  reshape,
  transpose,  ///< attributes: the operand's axis for each axis
  broadcast,
  slice,        ///< attributes: start and step for each axis
  concatenate,  ///< attributes: the axis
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
};

enum class OpKind : std::uint8_t {
  source,
  view,         ///< Other strides over the same elements.
  elementwise,  ///< Its operands have its shape.
  reduction,
  matmul,
  concatenate,
};

/// The dtype that an elementwise operation computes in, given its operands' common one.
enum class Typing : std::uint8_t {
  any,         ///< That one.
  numeric,     ///< That one, which must not be bool.
  real,        ///< As `numeric`, but integers become f64.
  comparison,  ///< That one; the result is bool.
};

struct OpInfo {
  Op op;
  std::string_view name;
  OpKind kind = OpKind::elementwise;
  Typing typing = Typing::any;
  bool commutative = false;
  Op combiner = Op::add;  ///< What a reduction folds with.
};

/// Throws ErrorCode::corrupt_data for a value that is no Op.
const OpInfo& info(Op op);

}  // namespace jitkeep
