// What each operation means for one element, in the arith and math dialects.
#pragma once

#include <mlir/IR/ImplicitLocOpBuilder.h>

#include "jit/plan/plan.h"

namespace jitkeep::codegen {

using Builder = mlir::ImplicitLocOpBuilder;

/// A bool is i1 while it is computed with, and i8 in memory. A half is always an i16.
mlir::Type value_type(Builder& b, DType dtype);
mlir::Type memory_type(Builder& b, DType dtype);

mlir::Value emit_constant(Builder& b, mlir::Type type, ByteView element);
mlir::Value emit_convert(Builder& b, mlir::Value x, mlir::Type to);

/// `op` is elementwise, `first` the dtype of its first operand, and `result` its own.
mlir::Value emit_scalar_op(Builder& b, Op op, DType first, DType result, mlir::ValueRange operands);

}  // namespace jitkeep::codegen
