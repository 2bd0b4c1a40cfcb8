#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>

#include <algorithm>

#include "jit/mlir/scalar_ops.h"
#include "jit/mlir/steps.h"
#include "jit/plan/fold.h"

namespace jitkeep::codegen {
namespace {

using llvm::SmallVector;
using mlir::Value;

struct View {
  Value memref;
  mlir::AffineMap indexing;
};

/// The operand with one axis for each loop that moves it.
View view_of(Builder& b, Value flat, const Nest& nest, const Walk& walk) {
  SmallVector<std::int64_t> sizes;
  SmallVector<std::int64_t> strides;
  SmallVector<mlir::AffineExpr> axes;
  for (unsigned loop = 0; loop < nest.loops.size(); ++loop) {
    // linalg reads the loops' extents from its operands, so one that moves none goes to the output.
    const auto moved = [&](const Walk& other) { return other.strides[loop] != 0; };
    if (!moved(walk) && (&walk != &nest.output || std::ranges::any_of(nest.inputs, moved)))
      continue;
    sizes.push_back(nest.loops[loop].extent);
    strides.push_back(walk.strides[loop]);
    axes.push_back(b.getAffineDimExpr(loop));
  }
  const std::int64_t offset = -Reach(nest, walk).first;
  const auto layout = mlir::StridedLayoutAttr::get(b.getContext(), offset, strides);
  const auto type = mlir::MemRefType::get(sizes, memory_type(b, walk.dtype), layout);
  const auto loops = static_cast<unsigned>(nest.loops.size());
  return {.memref = mlir::memref::ReinterpretCastOp::create(b, type, flat, offset, sizes, strides),
          .indexing = mlir::AffineMap::get(loops, 0, axes, b.getContext())};
}

/// One operation on the memory type, which is what `vectorize` looks for.
Value emit_fold(Builder& b, const Nest& nest, Value total, Value term) {
  const DType dtype = nest.output.dtype;
  Op combiner = info(*nest.fold).combiner;
  if (dtype == DType::boolean && combiner == Op::add) combiner = Op::maximum;
  const Value folded = emit_scalar_op(b, combiner, dtype, {total, term});
  if (nest.fold == Op::matmul && is_floating(dtype)) {
    // The one place where a product may skip its rounding, as in every BLAS.
    term.getDefiningOp<mlir::arith::MulFOp>().setFastmath(mlir::arith::FastMathFlags::contract);
    folded.getDefiningOp<mlir::arith::AddFOp>().setFastmath(mlir::arith::FastMathFlags::contract);
  }
  return folded;
}

/// `elements` has one of each input, then the output's.
void emit_body(Builder& b, const Nest& nest, mlir::ValueRange elements) {
  SmallVector<Value> values;
  for (const Step& step : nest.body) {
    const mlir::Type type = value_type(b, step.dtype);
    if (step.op == Op::argument) {
      values.push_back(emit_convert(b, elements[step.operands[0]], type));
    } else if (step.op == Op::splat) {
      values.push_back(emit_constant(b, type, step.value));
    } else {
      SmallVector<Value> operands;
      for (const std::uint32_t operand : step.operands) operands.push_back(values[operand]);
      values.push_back(emit_scalar_op(b, step.op, step.dtype, operands));
    }
  }
  const Value term = emit_convert(b, values.back(), elements.back().getType());
  mlir::linalg::YieldOp::create(b, nest.fold ? emit_fold(b, nest, elements.back(), term) : term);
}

mlir::Type flat_type(Builder& b, const Nest& nest, const Walk& walk) {
  const Reach reach(nest, walk);
  return mlir::MemRefType::get({reach.last - reach.first + 1}, memory_type(b, walk.dtype));
}

}  // namespace

void emit_linalg(mlir::ModuleOp module, const Nest& nest, const std::string& name) {
  auto b = Builder::atBlockEnd(module.getLoc(), module.getBody());
  SmallVector<mlir::Type> parameters;
  for (const Walk& input : nest.inputs) parameters.push_back(flat_type(b, nest, input));
  parameters.push_back(flat_type(b, nest, nest.output));
  auto function = mlir::func::FuncOp::create(b, name, b.getFunctionType(parameters, {}));
  b.setInsertionPointToStart(function.addEntryBlock());

  SmallVector<Value> inputs;
  SmallVector<mlir::AffineMap> indexing;
  for (unsigned input = 0; input < nest.inputs.size(); ++input) {
    const View view = view_of(b, function.getArgument(input), nest, nest.inputs[input]);
    inputs.push_back(view.memref);
    indexing.push_back(view.indexing);
  }
  const View output = view_of(b, function.getArguments().back(), nest, nest.output);
  indexing.push_back(output.indexing);

  if (nest.fold) {
    const Bytes neutral = neutral_element(info(*nest.fold).combiner, nest.output.dtype);
    const Value start = emit_constant(b, memory_type(b, nest.output.dtype), neutral);
    mlir::linalg::FillOp::create(b, start, output.memref);
  }
  SmallVector<mlir::utils::IteratorType> iterators;
  for (const Loop& loop : nest.loops) {
    using enum mlir::utils::IteratorType;
    iterators.push_back(loop.reduces ? reduction : parallel);
  }
  mlir::linalg::GenericOp::create(
      b, inputs, output.memref, indexing, iterators,
      [&](mlir::OpBuilder& inner, mlir::Location location, mlir::ValueRange elements) {
        Builder body(location, inner);
        emit_body(body, nest, elements);
      });
  mlir::func::ReturnOp::create(b);
}

}  // namespace jitkeep::codegen
