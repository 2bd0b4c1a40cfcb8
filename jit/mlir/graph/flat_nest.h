// A linalg.generic read back as loops and strides.
#pragma once

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/Utils/StaticValueUtils.h>

#include <optional>
#include <vector>

#include "jit/mlir/graph/schedule.h"
#include "jit/mlir/steps.h"

namespace jitkeep::codegen {

inline constexpr unsigned kMathCost = 16;

using Number = mlir::OpFoldResult;

inline std::optional<std::int64_t> fixed(Number number) {
  return mlir::getConstantIntValue(number);
}

/// An operand as an index into its flat memref.
struct FlatOperand {
  mlir::Value memory;
  Number offset;
  llvm::SmallVector<Number> strides;  ///< One for each loop.

  std::vector<std::int64_t> guessed_strides() const {
    std::vector<std::int64_t> guesses;
    for (const Number stride : strides) guesses.push_back(fixed(stride).value_or(kGuessForDynamic));
    return guesses;
  }
};

/// A linalg.generic as `emit_linalg` writes them.
struct FlatNest {
  struct Loop {
    Number extent;
    bool reduces = false;
  };

  explicit FlatNest(mlir::linalg::GenericOp generic) : body(*generic.getBody()) {
    for (const mlir::utils::IteratorType iterator : generic.getIteratorTypesArray()) {
      loops.push_back({.extent = {}, .reduces = iterator == mlir::utils::IteratorType::reduction});
    }
    const Number zero = mlir::getAsIndexOpFoldResult(generic.getContext(), 0);
    for (mlir::OpOperand& operand : generic->getOpOperands()) {
      auto view = operand.get().getDefiningOp<mlir::memref::ReinterpretCastOp>();
      operands.push_back({view.getSource(), view.getMixedOffsets()[0],
                          llvm::SmallVector<Number>(loops.size(), zero)});
      const mlir::AffineMap indexing = generic.getMatchingIndexingMap(&operand);
      for (unsigned axis = 0; axis < indexing.getNumResults(); ++axis) {
        loops[indexing.getDimPosition(axis)].extent = view.getMixedSizes()[axis];
        operands.back().strides[indexing.getDimPosition(axis)] = view.getMixedStrides()[axis];
      }
    }
    if (auto fill = mlir::dyn_cast<mlir::linalg::FillOp>(generic->getPrevNode())) {
      neutral = fill.value();
      fold = yielded().getDefiningOp();
    }
    if (auto given = generic->getAttrOfType<mlir::DenseI64ArrayAttr>(kLaneLoops))
      lane_loops = given.asArrayRef();
  }

  mlir::Value yielded() const { return body.getTerminator()->getOperand(0); }

  bool is_float_sum() const { return mlir::isa_and_present<mlir::arith::AddFOp>(fold); }

  /// A sum of floats adds its terms in a row, unless it is given its `lane_loop`.
  NestProfile profile(std::int64_t dynamic_extent,
                      std::optional<std::size_t> lane_loop = {}) const {
    NestProfile nest{
        .loops = {}, .input_strides = {}, .output_strides = operands.back().guessed_strides()};
    for (const auto& [extent, reduces] : loops) {
      const bool may_have_lanes =
          lane_loop ? lane_loop == nest.loops.size() : !(reduces && is_float_sum());
      nest.loops.push_back(
          {fixed(extent).value_or(dynamic_extent), reduces, !fixed(extent), may_have_lanes});
    }
    for (const FlatOperand& input : llvm::drop_end(operands)) {
      nest.input_strides.push_back(input.guessed_strides());
    }
    for (mlir::Operation& op : body.without_terminator()) {
      nest.body_cost += mlir::isa<mlir::math::MathDialect>(op.getDialect()) ? kMathCost : 1;
    }
    if (fold != nullptr)
      nest.total_bytes = std::max(neutral.getType().getIntOrFloatBitWidth() / 8, 4U);
    return nest;
  }

  mlir::Block& body;
  std::vector<FlatOperand> operands;  ///< The inputs, then the output.
  std::vector<Loop> loops;
  mlir::Operation* fold = nullptr;  ///< Of a reduction: takes the total and a term.
  mlir::Value neutral;
  llvm::ArrayRef<std::int64_t> lane_loops;  ///< See cpu_sums.h.
};

}  // namespace jitkeep::codegen
