// A loop whose extent is no multiple of its step gets no second body for the rest. Its last
// iteration steps back instead, to end exactly at the extent. In a parallel loop that computes a
// few elements twice, which is harmless as the output is never read. In a reducing loop the lanes
// that were seen before are masked out. So each body is compiled once, and no load or store
// needs a mask.
//
// A dynamic extent may turn out shorter than its step. For that case there is a second nest, which
// takes dynamic loops one by one.
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/IRMapping.h>

#include <bit>
#include <cmath>

#include "jit/mlir/graph/flat_nest.h"
#include "jit/mlir/graph/vector_memory.h"
#include "jit/mlir/steps.h"
#include "jit/plan/fold.h"

namespace jitkeep::codegen {
namespace {

namespace arith = mlir::arith;
using llvm::SmallVector;
using mlir::Value;
using Values = SmallVector<Value>;

class Vectorizer {
 public:
  Vectorizer(const Builder& b, const FlatNest& nest, const Schedule& schedule)
      : b_(b), flat_(nest), schedule_(schedule), indices_(nest.loops.size()) {}

  void run() {
    SmallVector<std::size_t> parallel = loops_that(/*reduce=*/false);
    const auto make_innermost = [&](std::optional<std::size_t> chosen) {
      std::ranges::stable_partition(parallel, [&](auto loop) { return loop != chosen; });
    };
    make_innermost(schedule_.vector_loop);
    make_innermost(schedule_.jammed_loop);  // Its turns reuse a matmul's panel of columns.
    nest(parallel, {}, [&](const Values& /*carried*/) {
      const Values results =
          flat_.fold != nullptr ? reduce() : Values{evaluate(flat_.yielded(), 0)};
      for (std::int64_t copy = 0; copy < schedule_.copies; ++copy) {
        store_lanes(b_, lanes_of(flat_.operands.back(), copy, lane_count(results[copy])),
                    results[copy]);
      }
      return Values();
    });
  }

 private:
  SmallVector<std::size_t> loops_that(bool reduce) const {
    SmallVector<std::size_t> chosen;
    for (std::size_t loop = 0; loop < flat_.loops.size(); ++loop) {
      if (flat_.loops[loop].reduces == reduce) chosen.push_back(loop);
    }
    return chosen;
  }

  /// Maps the values that a loop carries to their next.
  using Body = llvm::function_ref<Values(const Values&)>;

  /// Writes the loops, outermost first, around `body`.
  Values nest(llvm::ArrayRef<std::size_t> loops, const Values& carried, Body body) {
    if (loops.empty()) return body(carried);
    const std::size_t loop = loops.front();
    const auto inner = [&](const Values& values) { return nest(loops.drop_front(), values, body); };
    if (fixed(flat_.loops[loop].extent) != schedule_.step_of(loop)) {
      return part_of(loop, index_constant(b_, 0), end_of(loop), carried, inner);
    }
    indices_[loop] = index_constant(b_, 0);
    return inner(carried);
  }

  Value end_of(std::size_t loop) { return as_index(b_, flat_.loops[loop].extent); }

  /// The turns of a loop that start between two indices.
  Values part_of(std::size_t loop, Value first, Value end, const Values& carried, Body body) {
    const std::int64_t step = schedule_.step_of(loop);
    return emit_for(first, end, step, carried, [&](Value index, const Values& values) {
      indices_[loop] = index;
      if (fixed(flat_.loops[loop].extent).value_or(1) % step != 0) {
        const Value last = b_.createOrFold<arith::SubIOp>(end_of(loop), index_constant(b_, step));
        indices_[loop] = arith::MinSIOp::create(b_, index, last);
        if (flat_.loops[loop].reduces) new_lanes_ = lanes_from(index, indices_[loop]);
      }
      return body(values);
    });
  }

  Values emit_for(Value first, Value end, std::int64_t step, const Values& carried,
                  llvm::function_ref<Values(Value, const Values&)> body) {
    auto op = mlir::scf::ForOp::create(b_, first, end, index_constant(b_, step), carried,
                                       [](auto&&...) {});
    const mlir::OpBuilder::InsertionGuard restore(b_);
    b_.setInsertionPointToStart(op.getBody());
    mlir::scf::YieldOp::create(b_, body(op.getInductionVar(), Values(op.getRegionIterArgs())));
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

  /// Of an open loop, in the first lane of one jammed copy.
  Value index_in(std::size_t loop, std::int64_t copy) {
    if (loop != schedule_.jammed_loop) return indices_[loop];
    return b_.createOrFold<arith::AddIOp>(indices_[loop], index_constant(b_, copy));
  }

  Lanes lanes_of(const FlatOperand& operand, std::int64_t copy, std::int64_t count) {
    const auto times = [&](Value steps, std::size_t loop) {
      return b_.createOrFold<arith::MulIOp>(steps, as_index(b_, operand.strides[loop]));
    };
    Value first = as_index(b_, operand.offset);
    if (schedule_.jammed_loop) {
      first = b_.createOrFold<arith::AddIOp>(
          times(index_constant(b_, copy), *schedule_.jammed_loop), first);
    }
    for (std::size_t loop = 0; loop < indices_.size(); ++loop) {
      if (fixed(operand.strides[loop]) == 0) continue;
      first = b_.createOrFold<arith::AddIOp>(times(indices_[loop], loop), first);
    }
    const auto along = schedule_.vector_loop;
    return {operand.memory, first, along ? operand.strides[*along] : b_.getIndexAttr(0), count};
  }

  /// A copy of a scalar operation that works on all lanes of one jammed copy.
  Value widen(mlir::Operation& op, mlir::IRMapping& vectors, std::int64_t copy) {
    const std::int64_t lanes = schedule_.lanes;
    if (auto index = mlir::dyn_cast<mlir::linalg::IndexOp>(op)) {
      const Value first = splat(b_, index_in(index.getDim(), copy), lanes);
      if (index.getDim() != schedule_.vector_loop) return first;
      const auto numbers = b_.getIndexVectorAttr(llvm::to_vector(llvm::seq(lanes)));
      return arith::AddIOp::create(b_, first, arith::ConstantOp::create(b_, numbers));
    }
    if (auto load = mlir::dyn_cast<mlir::memref::LoadOp>(op)) {
      return gather_lanes(b_, load.getMemRef(), vectors.lookup(load.getIndices()[0]));
    }
    for (const Value operand : op.getOperands()) {  // Some come from outside the nest.
      if (!vectors.contains(operand)) vectors.map(operand, splat(b_, operand, lanes));
    }
    Value result = b_.clone(op, vectors)->getResult(0);
    if (op.getNumOperands() == 0) return splat(b_, result, lanes);
    result.setType(mlir::VectorType::get({lanes}, result.getType()));
    return result;
  }

  /// A value of the body, for all lanes of one jammed copy.
  Value evaluate(Value wanted, std::int64_t copy) {
    mlir::IRMapping vectors;
    for (const auto [element, input] :
         llvm::zip(flat_.body.getArguments(), llvm::drop_end(flat_.operands))) {
      vectors.map(element, load_lanes(b_, lanes_of(input, copy, schedule_.lanes)));
    }
    for (mlir::Operation& op : flat_.body.without_terminator()) {
      if (&op != flat_.fold) vectors.map(op.getResult(0), widen(op, vectors, copy));
    }
    return vectors.lookup(wanted);
  }

  Value fold(Value total, Value term) {
    mlir::IRMapping vectors;
    vectors.map(flat_.fold->getOperands(), mlir::ValueRange{total, term});
    Value result = b_.clone(*flat_.fold, vectors)->getResult(0);
    result.setType(total.getType());
    return result;
  }

  /// How often these loops run their body. A dynamic one counts as long.
  std::int64_t turns_of(llvm::ArrayRef<std::size_t> loops) const {
    std::int64_t turns = 1;
    for (const std::size_t loop : loops) {
      const std::optional<std::int64_t> extent = fixed(flat_.loops[loop].extent);
      if (!extent) return kMaxElements;
      turns *= *extent / schedule_.step_of(loop);
    }
    return turns;
  }

  bool is_product() const {
    return mlir::cast<arith::AddFOp>(flat_.fold).getFastmath() == arith::FastMathFlags::contract;
  }

  bool sums_in_f64() const {
    return mlir::isa<arith::AddFOp>(flat_.fold) && flat_.neutral.getType().isF32() &&
           turns_of(loops_that(/*reduce=*/true)) >
               (is_product() ? kLongestF32Product : kLongestF32Sum);
  }

  /// Nothing if all terms are folded in a row.
  std::optional<std::int64_t> terms_of_block() const {
    if (!mlir::isa<arith::AddFOp>(flat_.fold) || sums_in_f64()) return std::nullopt;
    const bool tiled = is_product() && !flat_.loops[*schedule_.vector_loop].reduces;
    const std::int64_t terms = tiled ? kTermsOfTiledBlock : kTermsOfBlock;
    if (turns_of(loops_that(/*reduce=*/true)) <= 2 * terms) return std::nullopt;
    return terms;
  }

  /// One step of Kahan's method. `state` has the totals, and then what rounding has cost each.
  Values add_compensated(Values state, const Values& terms) {
    const Value infinity =
        splat(b_, arith::ConstantOp::create(b_, b_.getFloatAttr(flat_.neutral.getType(), HUGE_VAL)),
              schedule_.lanes);
    const Value zero = splat(b_, flat_.neutral, schedule_.lanes);
    for (const auto [term, total, lost] :
         llvm::zip(terms, state, llvm::drop_begin(state, terms.size()))) {
      const Value due = arith::AddFOp::create(b_, term, lost);
      const Value next = arith::AddFOp::create(b_, total, due);
      const Value rest = arith::SubFOp::create(b_, due, arith::SubFOp::create(b_, next, total));
      // Or an infinite total would become a NaN.
      const Value is_finite = arith::CmpFOp::create(b_, arith::CmpFPredicate::OLT,
                                                    mlir::math::AbsFOp::create(b_, rest), infinity);
      lost = arith::SelectOp::create(b_, is_finite, rest, zero);
      total = next;
    }
    return state;
  }

  /// A block is as many of the innermost loops as fit, with some turns of the next.
  Values sum_in_blocks(std::int64_t terms, const Values& zeros, Body add_terms) {
    const SmallVector<std::size_t> all = loops_that(/*reduce=*/true);
    llvm::ArrayRef<std::size_t> inner = llvm::ArrayRef(all).drop_front();
    while (turns_of(inner) > terms) inner = inner.drop_front();
    const llvm::ArrayRef<std::size_t> outer = llvm::ArrayRef(all).drop_back(inner.size() + 1);
    const std::size_t cut = all[outer.size()];
    const std::int64_t length = terms / turns_of(inner) * schedule_.step_of(cut);

    const auto add_block = [&](Value first, const Values& state) {
      const Value end = arith::MinSIOp::create(
          b_, arith::AddIOp::create(b_, first, index_constant(b_, length)), end_of(cut));
      return add_compensated(state, part_of(cut, first, end, zeros, [&](const Values& totals) {
                               return nest(inner, totals, add_terms);
                             }));
    };
    Values totals = nest(outer, Values(2 * zeros.size(), zeros[0]), [&](const Values& state) {
      return emit_for(index_constant(b_, 0), end_of(cut), length, state, add_block);
    });
    totals.truncate(zeros.size());
    return totals;
  }

  /// The finished totals of each jammed copy.
  Values reduce() {
    const bool wide = sums_in_f64();
    const Value start = wide ? emit_convert(b_, flat_.neutral, b_.getF64Type()) : flat_.neutral;
    const Value neutral = splat(b_, start, schedule_.lanes);

    const auto add_terms = [&](Values totals) {
      for (std::int64_t copy = 0; copy < schedule_.copies; ++copy) {
        Value term = evaluate(flat_.fold->getOperand(1), copy);
        if (wide) term = arith::ExtFOp::create(b_, neutral.getType(), term);
        const Value next = fold(totals[copy], term);
        totals[copy] =
            new_lanes_ ? arith::SelectOp::create(b_, new_lanes_, next, totals[copy]) : next;
      }
      return totals;
    };
    const Values empty(schedule_.copies, neutral);
    const std::optional<std::int64_t> block = terms_of_block();
    Values totals = block ? sum_in_blocks(*block, empty, add_terms)
                          : nest(loops_that(/*reduce=*/true), empty, add_terms);

    for (Value& total : totals) {
      if (flat_.loops[*schedule_.vector_loop].reduces) total = fold_lanes(total, neutral);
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
  const FlatNest& flat_;
  Schedule schedule_;
  Values indices_;   ///< Of each open loop.
  Value new_lanes_;  ///< Set inside a reducing loop that steps back.
};

void vectorize_nest(Builder b, const FlatNest& nest, const CpuTarget& target) {
  const Schedule usual = choose_schedule(nest.profile(kGuessForDynamic), target);
  Value fits;
  for (std::size_t loop = 0; loop < nest.loops.size(); ++loop) {
    const Number extent = nest.loops[loop].extent;
    if (fixed(extent) || usual.step_of(loop) == 1) continue;
    const Value enough = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, as_index(b, extent),
                                               index_constant(b, usual.step_of(loop)));
    fits = fits ? arith::AndIOp::create(b, fits, enough) : enough;
  }
  if (fits) {
    auto choice = mlir::scf::IfOp::create(b, fits, /*withElseRegion=*/true);
    b.setInsertionPointToStart(choice.elseBlock());
    Vectorizer(b, nest, choose_schedule(nest.profile(1), target)).run();
    b.setInsertionPointToStart(choice.thenBlock());
  }
  Vectorizer(b, nest, usual).run();
}

}  // namespace

void vectorize(mlir::ModuleOp module, const CpuTarget& target) {
  module.walk([&](mlir::linalg::GenericOp generic) {
    vectorize_nest(Builder(generic.getLoc(), generic), FlatNest(generic), target);
    generic.erase();
  });
  module.walk([](mlir::linalg::FillOp fill) { fill.erase(); });
  module.walk([](mlir::memref::ReinterpretCastOp view) { view.erase(); });
}

}  // namespace jitkeep::codegen
