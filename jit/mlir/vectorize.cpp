// A loop whose extent is no multiple of its step gets no second body for the rest. Its last
// iteration steps back instead, to end exactly at the extent. In a parallel loop that computes a
// few elements twice, which is harmless as the output is never read. In a reducing loop the lanes
// that were seen before are masked out. So each body is compiled once, and no load or store
// needs a mask.
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/IRMapping.h>

#include <bit>

#include "jit/mlir/schedule.h"
#include "jit/mlir/steps.h"
#include "jit/mlir/vector_memory.h"
#include "jit/plan/fold.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
using llvm::SmallVector;
using mlir::Value;
using Values = SmallVector<Value>;

constexpr unsigned kMathCost = 16;

/// An operand as an index into its flat memref.
struct FlatOperand {
  Value memory;
  std::int64_t offset = 0;
  std::vector<std::int64_t> strides;  ///< One for each loop.

  FlatOperand(mlir::linalg::GenericOp generic, mlir::OpOperand& operand)
      : strides(generic.getNumLoops()) {
    auto view = operand.get().getDefiningOp<mlir::memref::ReinterpretCastOp>();
    memory = view.getSource();
    offset = view.getStaticOffsets()[0];
    const mlir::AffineMap indexing = generic.getMatchingIndexingMap(&operand);
    for (unsigned axis = 0; axis < indexing.getNumResults(); ++axis) {
      strides[indexing.getDimPosition(axis)] = view.getStaticStrides()[axis];
    }
  }
};

class Vectorizer {
 public:
  Vectorizer(mlir::linalg::GenericOp generic, const CpuTarget& target)
      : b_(generic.getLoc(), generic), body_(*generic.getBody()) {
    for (mlir::OpOperand& operand : generic->getOpOperands()) {
      operands_.emplace_back(generic, operand);
    }
    for (const auto [extent, iterator] :
         llvm::zip(generic.getStaticLoopRanges(), generic.getIteratorTypesArray())) {
      loops_.push_back({extent, iterator == mlir::utils::IteratorType::reduction});
    }
    indices_.resize(loops_.size());
    if (auto fill = mlir::dyn_cast<mlir::linalg::FillOp>(generic->getPrevNode())) {
      neutral_ = fill.value();
      fold_ = yielded().getDefiningOp();
    }
    schedule_ = choose_schedule(profile(), target.vector_bytes / 4);
  }

  void run() {
    SmallVector<std::size_t> parallel = loops_that(/*reduce=*/false);
    std::ranges::stable_partition(parallel,
                                  [&](auto loop) { return loop != schedule_.vector_loop; });
    nest(parallel, {}, [&](const Values& /*carried*/) {
      const Values results = fold_ != nullptr ? reduce() : Values{evaluate(yielded(), 0)};
      for (std::int64_t copy = 0; copy < schedule_.copies; ++copy) {
        store_lanes(b_, lanes_of(operands_.back(), copy, lane_count(results[copy])), results[copy]);
      }
      return Values();
    });
  }

 private:
  Value yielded() const { return body_.getTerminator()->getOperand(0); }

  NestProfile profile() const {
    NestProfile nest{
        .loops = loops_, .input_strides = {}, .output_strides = operands_.back().strides};
    for (const FlatOperand& input : llvm::drop_end(operands_)) {
      nest.input_strides.push_back(input.strides);
    }
    for (mlir::Operation& op : body_.without_terminator()) {
      nest.body_cost += mlir::isa<mlir::math::MathDialect>(op.getDialect()) ? kMathCost : 1;
    }
    return nest;
  }

  SmallVector<std::size_t> loops_that(bool reduce) const {
    SmallVector<std::size_t> chosen;
    for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
      if (loops_[loop].reduces == reduce) chosen.push_back(loop);
    }
    return chosen;
  }

  /// Writes the loops, outermost first, around `body`, which maps carried values to their next.
  Values nest(llvm::ArrayRef<std::size_t> loops, const Values& carried,
              llvm::function_ref<Values(const Values&)> body) {
    if (loops.empty()) return body(carried);
    const std::size_t loop = loops.front();
    const std::int64_t extent = loops_[loop].extent;
    const std::int64_t step = schedule_.step_of(loop);
    const Value zero = index_constant(b_, 0);
    if (extent == step) {
      indices_[loop] = zero;
      return nest(loops.drop_front(), carried, body);
    }

    const Value end = index_constant(b_, extent);
    auto op = mlir::scf::ForOp::create(b_, zero, end, index_constant(b_, step), carried,
                                       [](auto&&...) {});
    const mlir::OpBuilder::InsertionGuard restore(b_);
    b_.setInsertionPointToStart(op.getBody());
    indices_[loop] = op.getInductionVar();
    if (extent % step != 0) {
      indices_[loop] =
          arith::MinSIOp::create(b_, indices_[loop], index_constant(b_, extent - step));
      if (loops_[loop].reduces) new_lanes_ = lanes_from(op.getInductionVar(), indices_[loop]);
    }
    mlir::scf::YieldOp::create(b_, nest(loops.drop_front(), Values(op.getRegionIterArgs()), body));
    return op.getResults();
  }

  /// Which lanes of a vector that starts at index `start` are at `wanted` or after it.
  Value lanes_from(Value wanted, Value start) {
    const auto numbers = llvm::to_vector(llvm::seq(static_cast<std::int32_t>(schedule_.lanes)));
    const Value lane = arith::ConstantOp::create(b_, b_.getI32VectorAttr(numbers));
    const Value skipped =
        arith::IndexCastOp::create(b_, b_.getI32Type(), arith::SubIOp::create(b_, wanted, start));
    return arith::CmpIOp::create(b_, arith::CmpIPredicate::sge, lane,
                                 splat(b_, skipped, schedule_.lanes));
  }

  Lanes lanes_of(const FlatOperand& operand, std::int64_t copy, std::int64_t count) {
    const auto stride_along = [&](auto loop) { return loop ? operand.strides[*loop] : 0; };
    Value first = index_constant(b_, operand.offset + copy * stride_along(schedule_.jammed_loop));
    for (const auto [index, stride] : llvm::zip(indices_, operand.strides)) {
      if (stride == 0) continue;
      const Value distance = b_.createOrFold<arith::MulIOp>(index, index_constant(b_, stride));
      first = b_.createOrFold<arith::AddIOp>(distance, first);
    }
    return {operand.memory, first, stride_along(schedule_.vector_loop), count};
  }

  /// A copy of a scalar operation whose result has `lanes` lanes.
  Value widen(mlir::Operation& op, mlir::IRMapping& vectors, std::int64_t lanes) {
    Value result = b_.clone(op, vectors)->getResult(0);
    if (op.getNumOperands() == 0) return splat(b_, result, lanes);
    result.setType(mlir::VectorType::get({lanes}, result.getType()));
    return result;
  }

  /// A value of the body, for all lanes of one jammed copy.
  Value evaluate(Value wanted, std::int64_t copy) {
    mlir::IRMapping vectors;
    for (const auto [element, input] : llvm::zip(body_.getArguments(), llvm::drop_end(operands_))) {
      vectors.map(element, load_lanes(b_, lanes_of(input, copy, schedule_.lanes)));
    }
    for (mlir::Operation& op : body_.without_terminator()) {
      if (&op != fold_) vectors.map(op.getResult(0), widen(op, vectors, schedule_.lanes));
    }
    return vectors.lookup(wanted);
  }

  Value fold(Value total, Value term) {
    mlir::IRMapping vectors;
    vectors.map(fold_->getOperands(), mlir::ValueRange{total, term});
    Value result = b_.clone(*fold_, vectors)->getResult(0);
    result.setType(total.getType());
    return result;
  }

  bool sums_in_f64() const {
    auto sum = mlir::dyn_cast<arith::AddFOp>(fold_);
    if (!sum || !sum.getType().isF32()) return false;
    std::int64_t terms = 1;
    for (const std::size_t loop : loops_that(/*reduce=*/true)) {
      terms *= loops_[loop].extent / schedule_.step_of(loop);
    }
    const bool fused = sum.getFastmath() == arith::FastMathFlags::contract;
    return terms > (fused ? kLongestF32Product : kLongestF32Sum);
  }

  /// The finished totals of each jammed copy.
  Values reduce() {
    const bool wide = sums_in_f64();
    const Value start = wide ? emit_convert(b_, neutral_, b_.getF64Type()) : neutral_;
    const Value neutral = splat(b_, start, schedule_.lanes);

    const auto add_terms = [&](Values totals) {
      for (std::int64_t copy = 0; copy < schedule_.copies; ++copy) {
        Value term = evaluate(fold_->getOperand(1), copy);
        if (wide) term = arith::ExtFOp::create(b_, neutral.getType(), term);
        const Value next = fold(totals[copy], term);
        totals[copy] =
            new_lanes_ ? arith::SelectOp::create(b_, new_lanes_, next, totals[copy]) : next;
      }
      return totals;
    };
    Values totals = nest(loops_that(/*reduce=*/true), Values(schedule_.copies, neutral), add_terms);

    for (Value& total : totals) {
      if (loops_[*schedule_.vector_loop].reduces) total = fold_lanes(total, neutral);
      if (!wide) continue;
      const auto narrow = mlir::VectorType::get({lane_count(total)}, b_.getF32Type());
      total = arith::TruncFOp::create(b_, narrow, total);
    }
    return totals;
  }

  /// Folds a vector's halves together until one lane is left.
  Value fold_lanes(Value total, Value neutral) {
    while (lane_count(total) > 1) {
      const auto half =
          static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(lane_count(total)) / 2);
      // Only the first round can be short of lanes, and shuffles want two vectors of one type.
      const Value padding = total.getType() == neutral.getType() ? neutral : total;
      const Value low = take_lanes(b_, total, 0, half, padding);
      total = fold(low, take_lanes(b_, total, half, half, padding));
    }
    return total;
  }

  Builder b_;
  mlir::Block& body_;
  std::vector<FlatOperand> operands_;  ///< The inputs, then the output.
  std::vector<Loop> loops_;
  Schedule schedule_;
  mlir::Operation* fold_ = nullptr;  ///< Of a reduction: takes the total and a term.
  Value neutral_;
  Values indices_;   ///< Of each open loop.
  Value new_lanes_;  ///< Set inside a reducing loop that steps back.
};

}  // namespace

void vectorize(mlir::ModuleOp module, const CpuTarget& target) {
  module.walk([&](mlir::linalg::GenericOp generic) {
    Vectorizer(generic, target).run();
    generic.erase();
  });
  module.walk([](mlir::linalg::FillOp fill) { fill.erase(); });
  module.walk([](mlir::memref::ReinterpretCastOp view) { view.erase(); });
}

}  // namespace jitkeep::codegen
