// A loop whose extent is no multiple of its step gets no second body for the rest. Its last
// iteration steps back instead, to end exactly at the extent. In a parallel loop that computes a
// few elements twice, which is harmless as the output is never read. In a reducing loop the lanes
// that were seen before are masked out. So each body is compiled once, and no load or store
// needs a mask.
//
// A dynamic extent may turn out shorter than its step. Jammed copies then repeat the last turn. For
// a vector loop there is another nest, and the last of those takes dynamic loops one by one.
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Linalg/IR/Linalg.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/IR/IRMapping.h>

#include <bit>
#include <cmath>
#include <functional>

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
  Vectorizer(const Builder& b, const FlatNest& nest, const Schedule& schedule,
             const CpuTarget& target)
      : b_(b), flat_(nest), schedule_(schedule), target_(target), indices_(nest.loops.size()) {}

  void run() {
    SmallVector<std::size_t> parallel = loops_that(/*reduce=*/false);
    const auto make_innermost = [&](std::optional<std::size_t> chosen) {
      std::ranges::stable_partition(parallel, [&](auto loop) { return loop != chosen; });
    };
    make_innermost(schedule_.vector_loop);
    make_innermost(schedule_.jammed_loop);  // Its turns reuse a matmul's panel of columns.
    nest(parallel, {}, [&](const Values& /*carried*/) {
      const Values results =
          flat_.fold != nullptr ? reduce() : Values{evaluate(0).lookup(flat_.yielded())};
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
        Value last = b_.createOrFold<arith::SubIOp>(end_of(loop), index_constant(b_, step));
        if (loop == schedule_.jammed_loop)
          last = b_.createOrFold<arith::MaxSIOp>(last, index_constant(b_, 0));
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

  /// Along the jammed loop.
  Value distance_of(std::int64_t copy) {
    if (copy == 0) return index_constant(b_, 0);
    const Value last =
        b_.createOrFold<arith::SubIOp>(end_of(*schedule_.jammed_loop), index_constant(b_, 1));
    return b_.createOrFold<arith::MinSIOp>(last, index_constant(b_, copy));
  }

  /// Of an open loop, in the first lane of one jammed copy.
  Value index_in(std::size_t loop, std::int64_t copy) {
    if (loop != schedule_.jammed_loop) return indices_[loop];
    return b_.createOrFold<arith::AddIOp>(indices_[loop], distance_of(copy));
  }

  Lanes lanes_of(const FlatOperand& operand, std::int64_t copy, std::int64_t count) {
    const auto times = [&](Value steps, std::size_t loop) {
      return b_.createOrFold<arith::MulIOp>(steps, as_index(b_, operand.strides[loop]));
    };
    Value first = as_index(b_, operand.offset);
    if (schedule_.jammed_loop) {
      first =
          b_.createOrFold<arith::AddIOp>(times(distance_of(copy), *schedule_.jammed_loop), first);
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

  /// The values of the body, for all lanes of one jammed copy.
  mlir::IRMapping evaluate(std::int64_t copy) {
    mlir::IRMapping vectors;
    for (const auto [element, input] :
         llvm::zip(flat_.body.getArguments(), llvm::drop_end(flat_.operands))) {
      vectors.map(element, load_lanes(b_, lanes_of(input, copy, schedule_.lanes)));
    }
    for (mlir::Operation& op : flat_.body.without_terminator()) {
      if (&op != flat_.fold) vectors.map(op.getResult(0), widen(op, vectors, copy));
    }
    return vectors;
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
      turns *= llvm::divideCeilSigned(*extent, schedule_.step_of(loop));
    }
    return turns;
  }

  bool is_product() const {
    return flat_.is_float_sum() &&
           mlir::cast<arith::AddFOp>(flat_.fold).getFastmath() == arith::FastMathFlags::contract;
  }

  bool reduces_in_lanes() const {
    return schedule_.vector_loop && flat_.loops[*schedule_.vector_loop].reduces;
  }

  std::int64_t terms_of_block() const {
    return is_product() && !reduces_in_lanes() ? kTermsOfTiledBlock : kTermsOfBlock;
  }

  /// Adds the next term of each jammed copy.
  Values add_terms(Values totals) {
    for (std::int64_t copy = 0; Value& total : totals) {
      const mlir::IRMapping vectors = evaluate(copy++);
      const Value term = flat_.fold->getOperand(1);
      Value next;
      if (is_product() && target_.has_fma) {  // LLVM would fuse them in some kernels only.
        auto product = term.getDefiningOp<arith::MulFOp>();
        next = mlir::math::FmaOp::create(b_, vectors.lookup(product.getLhs()),
                                         vectors.lookup(product.getRhs()), total);
      } else {
        next = fold(total, vectors.lookup(term));
      }
      total = new_lanes_ ? arith::SelectOp::create(b_, new_lanes_, next, total) : next;
    }
    return totals;
  }

  /// One step of Kahan's method. `state` has the totals, and then what rounding has cost each.
  Values add_compensated(Values state, const Values& terms) {
    if (turns_of(loops_that(/*reduce=*/true)) <=
        2 * terms_of_block()) {  // Only a third block would get what was lost.
      for (const auto [term, total] : llvm::zip(terms, state)) total = fold(total, term);
      return state;
    }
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

  /// Gives the state of Kahan's method after the one reducing loop, cut into blocks.
  Values add_blocks_of(std::size_t loop, const Values& zeros) {
    const std::int64_t length = terms_of_block() * schedule_.step_of(loop);
    const auto add_block = [&](Value first, const Values& state) {
      const Value end = arith::MinSIOp::create(
          b_, arith::AddIOp::create(b_, first, index_constant(b_, length)), end_of(loop));
      return add_compensated(
          state, part_of(loop, first, end, zeros, std::bind_front(&Vectorizer::add_terms, this)));
    };
    return emit_for(index_constant(b_, 0), end_of(loop), length, Values(2 * zeros.size(), zeros[0]),
                    add_block);
  }

  /// The same for several loops. They count their turns, so the blocks are those of one long loop.
  Values add_blocks_of(llvm::ArrayRef<std::size_t> loops, const Values& zeros) {
    // They carry the state of the method, the totals of the open block, and the terms in that.
    const std::size_t copies = zeros.size();
    const auto block_in = [&](llvm::ArrayRef<Value> carried) {
      return Values(carried.slice(2 * copies, copies));
    };
    const auto end_block = [&](llvm::ArrayRef<Value> carried) {
      return add_compensated(Values(carried.take_front(2 * copies)), block_in(carried));
    };
    const auto start_block = [&](Values state) {
      state.append(zeros);
      state.push_back(index_constant(b_, 0));
      return state;
    };
    const auto turn = [&](const Values& carried) {
      const Value is_full = arith::CmpIOp::create(b_, arith::CmpIPredicate::eq, carried.back(),
                                                  index_constant(b_, terms_of_block()));
      auto choice = mlir::scf::IfOp::create(b_, mlir::ValueRange(carried).getTypes(), is_full,
                                            /*withElseRegion=*/true);
      b_.setInsertionPointToStart(choice.thenBlock());
      mlir::scf::YieldOp::create(b_, start_block(end_block(carried)));
      b_.setInsertionPointToStart(choice.elseBlock());
      mlir::scf::YieldOp::create(b_, carried);
      b_.setInsertionPointAfter(choice);

      Values next(choice.getResults());
      llvm::copy(add_terms(block_in(next)), next.begin() + 2 * copies);
      next.back() = arith::AddIOp::create(b_, next.back(), index_constant(b_, 1));
      return next;
    };
    return end_block(nest(loops, start_block(Values(2 * copies, zeros[0])), turn));
  }

  /// The finished totals of each jammed copy.
  Values reduce() {
    const SmallVector<std::size_t> loops = loops_that(/*reduce=*/true);
    const Value neutral = splat(b_, flat_.neutral, schedule_.lanes);
    const bool has_blocks = flat_.is_float_sum() && turns_of(loops) > terms_of_block();

    Values totals(schedule_.copies, neutral);
    totals = !has_blocks ? nest(loops, totals, std::bind_front(&Vectorizer::add_terms, this))
             : loops.size() == 1 ? add_blocks_of(loops[0], totals)
                                 : add_blocks_of(loops, totals);
    totals.truncate(schedule_.copies);
    for (Value& total : totals) {
      // A product can underflow to -0, which Kahan's method would turn into +0.
      if (flat_.is_float_sum() && !has_blocks) total = fold(total, neutral);
      if (reduces_in_lanes()) total = fold_lanes(total, neutral);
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
  const CpuTarget& target_;
  Values indices_;   ///< Of each open loop.
  Value new_lanes_;  ///< Set inside a reducing loop that steps back.
};

void vectorize_nest(Builder b, const FlatNest& nest, const CpuTarget& target) {
  // Says whether it serves all lengths. If not, what is written next runs where it does not.
  const auto write = [&](const NestProfile& profile) {
    const Schedule schedule = choose_schedule(profile, target);
    if (schedule.lanes == 1 || !profile.loops[*schedule.vector_loop].is_guess) {
      Vectorizer(b, nest, schedule, target).run();
      return true;
    }
    const Value fits = arith::CmpIOp::create(b, arith::CmpIPredicate::sge,
                                             as_index(b, nest.loops[*schedule.vector_loop].extent),
                                             index_constant(b, schedule.lanes));
    auto choice = mlir::scf::IfOp::create(b, fits, /*withElseRegion=*/true);
    b.setInsertionPointToStart(choice.thenBlock());
    Vectorizer(b, nest, schedule, target).run();
    b.setInsertionPointToStart(choice.elseBlock());
    return false;
  };
  for (const std::int64_t loop : nest.lane_loops) {
    if (write(nest.profile(kGuessForDynamic, loop))) return;
  }
  if (!write(nest.profile(kGuessForDynamic))) write(nest.profile(1));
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
