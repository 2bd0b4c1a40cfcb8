// Operations that are made of integer arithmetic alone, so that every target gives the same bits.
#pragma once

#include "jit/mlir/graph/scalar_ops.h"

namespace jitkeep::codegen {

// A half is an i16. These follow jitkeep/half.h.
mlir::Value emit_half_to_f32(Builder& b, mlir::Value half, DType dtype);
mlir::Value emit_f32_to_half(Builder& b, mlir::Value real, DType dtype);

/// As `rounded_to_odd`.
mlir::Value emit_round_to_odd(Builder& b, mlir::Value wide);

mlir::Value emit_threefry(Builder& b, mlir::Value key, mlir::Value counter);

}  // namespace jitkeep::codegen
