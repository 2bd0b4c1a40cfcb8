#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

#include <algorithm>
#include <map>

#include "jit/mlir/graph/scalar_ops.h"
#include "jit/mlir/graph/vector_memory.h"
#include "jit/mlir/steps.h"
#include "jit/plan/cpu_sums.h"
#include "jit/plan/fold.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
using llvm::SmallVector;
using mlir::Value;

/// Computes an Extent as an index.
struct IndexAlgebra {
  using Value = mlir::Value;

  Value number(std::int64_t value) const { return index_constant(b, value); }
  Value symbol(std::uint32_t index) const { return symbols.at(index); }
  Value add(Value x, Value y) const { return arith::AddIOp::create(b, x, y); }
  Value multiply(Value x, Value y) const { return arith::MulIOp::create(b, x, y); }
  Value quotient(Value x, Value y) const {
    return b.createOrFold<arith::DivUIOp>(arith::MaxSIOp::create(b, x, number(0)), y);
  }

  Builder& b;
  const std::map<std::uint32_t, Value>& symbols;
};

std::int64_t static_or_dynamic(const Extent& extent) {
  return extent.fixed().value_or(mlir::ShapedType::kDynamic);
}

class StageWriter {
 public:
  StageWriter(mlir::ModuleOp module, const Nest& nest, const std::string& name,
              const CpuTarget& target)
      : b_(Builder::atBlockEnd(module.getLoc(), module.getBody())), nest_(nest), target_(target) {
    const std::vector<std::uint32_t> symbols = nest.symbols();
    SmallVector<mlir::Type> types;
    for (const Walk& input : nest.inputs) types.push_back(parameter_type(input));
    types.push_back(parameter_type(nest.output));
    types.append(symbols.size(), b_.getIndexType());
    auto function = mlir::func::FuncOp::create(b_, name, b_.getFunctionType(types, {}));
    b_.setInsertionPointToStart(function.addEntryBlock());
    operands_.append(function.args_begin(), function.args_begin() + nest.inputs.size() + 1);
    for (const auto [symbol, value] :
         llvm::zip(symbols, function.getArguments().take_back(symbols.size()))) {
      symbols_[symbol] = value;
    }
  }

  void write() {
    if (nest_.scatter) {
      write_scatter();
    } else {
      write_generic();
    }
    mlir::func::ReturnOp::create(b_);
  }

 private:
  struct View {
    Value memref;
    mlir::AffineMap indexing;
  };

  /// A bare pointer needs a static size, so an unknown one is given as the largest.
  mlir::Type parameter_type(const Walk& walk) {
    if (walk.kind == Walk::Kind::counting) return b_.getIndexType();
    return mlir::MemRefType::get({nest_.reach(walk).value_or(kMaxElements)},
                                 memory_type(b_, walk.dtype));
  }

  Value index_of(const Extent& extent) { return extent.compute(IndexAlgebra{b_, symbols_}); }

  mlir::OpFoldResult folded(const Extent& extent) {
    if (const auto fixed = extent.fixed()) return b_.getIndexAttr(*fixed);
    return index_of(extent);
  }

  /// The operand with one axis for each loop that moves it.
  View view_of(Value flat, const Walk& walk) {
    SmallVector<std::int64_t> static_sizes;
    SmallVector<std::int64_t> static_strides;
    SmallVector<mlir::OpFoldResult> sizes;
    SmallVector<mlir::OpFoldResult> strides;
    SmallVector<mlir::AffineExpr> axes;
    for (unsigned loop = 0; loop < nest_.loops.size(); ++loop) {
      // linalg reads the loops' extents from its operands, so one that moves none goes to the
      // output.
      const auto moved = [&](const Walk& other) {
        return other.kind == Walk::Kind::strided && other.strides[loop] != 0;
      };
      if (!moved(walk) && (&walk != &nest_.output || std::ranges::any_of(nest_.inputs, moved)))
        continue;
      static_sizes.push_back(static_or_dynamic(nest_.loops[loop].extent));
      static_strides.push_back(static_or_dynamic(walk.strides[loop]));
      sizes.push_back(folded(nest_.loops[loop].extent));
      strides.push_back(folded(walk.strides[loop]));
      axes.push_back(b_.getAffineDimExpr(loop));
    }
    const Extent offset = -nest_.lowest_offset(walk);
    const auto layout =
        mlir::StridedLayoutAttr::get(b_.getContext(), static_or_dynamic(offset), static_strides);
    const auto type = mlir::MemRefType::get(static_sizes, memory_type(b_, walk.dtype), layout);
    const auto loops = static_cast<unsigned>(nest_.loops.size());
    return {.memref = mlir::memref::ReinterpretCastOp::create(b_, type, flat, folded(offset), sizes,
                                                              strides),
            .indexing = mlir::AffineMap::get(loops, 0, axes, b_.getContext())};
  }

  void write_generic() {
    SmallVector<Value> inputs;
    SmallVector<mlir::AffineMap> indexing;
    for (const auto [walk, operand] : llvm::zip(nest_.inputs, operands_)) {
      if (walk.kind != Walk::Kind::strided) continue;
      const View view = view_of(operand, walk);
      inputs.push_back(view.memref);
      indexing.push_back(view.indexing);
    }
    const View output = view_of(operands_.back(), nest_.output);
    indexing.push_back(output.indexing);

    if (nest_.fold) {
      const Bytes neutral = neutral_element(info(*nest_.fold).combiner, nest_.output.dtype);
      const Value start = emit_constant(b_, memory_type(b_, nest_.output.dtype), neutral);
      mlir::linalg::FillOp::create(b_, start, output.memref);
    }
    SmallVector<mlir::utils::IteratorType> iterators;
    for (const Loop& loop : nest_.loops) {
      using enum mlir::utils::IteratorType;
      iterators.push_back(loop.reduces ? reduction : parallel);
    }
    const mlir::OpBuilder::InsertionGuard restore(b_);
    Builder outside = b_;
    auto generic = mlir::linalg::GenericOp::create(
        outside, inputs, output.memref, indexing, iterators,
        [&](mlir::OpBuilder& inner, mlir::Location /*location*/, mlir::ValueRange elements) {
          b_.restoreInsertionPoint(inner.saveInsertionPoint());
          write_body(elements);
        });
    if (nest_.is_float_sum())
      generic->setAttr(kLaneLoops, b_.getDenseI64ArrayAttr(lane_loops(nest_, target_)));
  }

  /// `elements` has one of each strided input, then the output's.
  void write_body(mlir::ValueRange elements) {
    auto next_element = elements.begin();
    const SmallVector<Value> values = write_steps([&](std::uint32_t input) {
      if (nest_.inputs[input].kind == Walk::Kind::strided) return *next_element++;
      return counted(input, [&](std::size_t loop) -> Value {
        return mlir::linalg::IndexOp::create(b_, loop);
      });
    });
    const Value term = emit_convert(b_, values.back(), elements.back().getType());
    mlir::linalg::YieldOp::create(b_, nest_.fold ? write_fold(elements.back(), term) : term);
  }

  /// One operation on the memory type, which is what `vectorize` looks for.
  Value write_fold(Value total, Value term) {
    const DType dtype = nest_.output.dtype;
    Op combiner = info(*nest_.fold).combiner;
    if (dtype == DType::boolean && combiner == Op::add) combiner = Op::maximum;
    const Value sum = emit_scalar_op(b_, combiner, dtype, dtype, {total, term});
    if (nest_.fold == Op::matmul && is_floating(dtype)) {
      // The one place where a product may skip its rounding, as in every BLAS.
      term.getDefiningOp<arith::MulFOp>().setFastmath(arith::FastMathFlags::contract);
      sum.getDefiningOp<arith::AddFOp>().setFastmath(arith::FastMathFlags::contract);
    }
    return sum;
  }

  /// Plain loops, as positions may repeat.
  void write_scatter() {
    const mlir::OpBuilder::InsertionGuard restore(b_);
    SmallVector<Value> indices;
    for (const Loop& loop : nest_.loops) {
      const Value first = index_of(0);
      const Value end = index_of(loop.extent);
      auto op = mlir::scf::ForOp::create(b_, first, end, index_of(1));
      indices.push_back(op.getInductionVar());
      b_.setInsertionPointToStart(op.getBody());
    }
    const auto index = [&](std::size_t loop) { return indices[loop]; };
    const SmallVector<Value> values = write_steps([&](std::uint32_t input) -> Value {
      const Walk& walk = nest_.inputs[input];
      if (walk.kind == Walk::Kind::counting) return counted(input, index);
      const Value position = advanced(index_of(-nest_.lowest_offset(walk)), walk, index);
      return mlir::memref::LoadOp::create(b_, operands_[input], position);
    });

    const Value position = arith::IndexCastOp::create(b_, b_.getIndexType(), values.front());
    Value value = emit_convert(b_, values.back(), memory_type(b_, nest_.output.dtype));
    if (nest_.scatter == Op::scatter_add) {
      value = arith::AddFOp::create(
          b_, mlir::memref::LoadOp::create(b_, operands_.back(), position), value);
    }
    mlir::memref::StoreOp::create(b_, value, operands_.back(), position);
  }

  using IndexOfLoop = llvm::function_ref<Value(std::size_t)>;

  Value advanced(Value position, const Walk& walk, IndexOfLoop index) {
    for (const auto [loop, stride] : llvm::enumerate(walk.strides)) {
      if (stride == 0) continue;
      const Value steps = index(loop);
      position =
          arith::AddIOp::create(b_, position, arith::MulIOp::create(b_, steps, index_of(stride)));
    }
    return position;
  }

  Value counted(std::uint32_t input, IndexOfLoop index) {
    return arith::IndexCastOp::create(b_, b_.getI64Type(),
                                      advanced(operands_[input], nest_.inputs[input], index));
  }

  /// Steps read the inputs in their order.
  SmallVector<Value> write_steps(llvm::function_ref<Value(std::uint32_t input)> read) {
    SmallVector<Value> values;
    for (const Step& step : nest_.body) {
      const mlir::Type type = value_type(b_, step.dtype);
      if (step.op == Op::argument) {
        values.push_back(emit_convert(b_, read(step.operands[0]), type));
      } else if (step.op == Op::gather) {
        const Value position =
            arith::IndexCastOp::create(b_, b_.getIndexType(), values[step.operands[1]]);
        values.push_back(emit_convert(
            b_, mlir::memref::LoadOp::create(b_, operands_[step.operands[0]], position), type));
      } else if (step.op == Op::splat && step.operands.empty()) {
        values.push_back(emit_constant(b_, type, step.value));
      } else if (step.op == Op::splat) {
        const Value bits = emit_convert(b_, values[step.operands[0]],
                                        b_.getIntegerType(type.getIntOrFloatBitWidth()));
        values.push_back(b_.createOrFold<arith::BitcastOp>(type, bits));
      } else {
        SmallVector<Value> operands;
        for (const std::uint32_t operand : step.operands) operands.push_back(values[operand]);
        values.push_back(
            emit_scalar_op(b_, step.op, nest_.body[step.operands[0]].dtype, step.dtype, operands));
      }
    }
    return values;
  }

  Builder b_;
  const Nest& nest_;
  const CpuTarget& target_;
  SmallVector<Value> operands_;  ///< The inputs, then the output.
  std::map<std::uint32_t, Value> symbols_;
};

}  // namespace

void emit_linalg(mlir::ModuleOp module, const Nest& nest, const std::string& name,
                 const CpuTarget& target) {
  StageWriter(module, nest, name, target).write();
}

}  // namespace jitkeep::codegen
