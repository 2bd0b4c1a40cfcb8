#include <cmath>
#include <limits>

#include <jitkeep/grad.h>
#include <jitkeep/nn.h>
#include <jitkeep/ops.h>

#include "jit/trace/gradients/pullback.h"
#include "jit/trace/promotion.h"

namespace jitkeep {
namespace {

/// How a tensor's axes divide into those that are reduced and those that stay.
class Reducer {
 public:
  Reducer(const Operation& operation, const Tensor& x, const Axes& axes) : operation_(operation) {
    const auto named = operation.axis_set(axes, x.rank());
    for (std::size_t axis = 0; axis < x.rank(); ++axis) {
      const Extent& extent = extents_of(x)[axis];
      with_ones_.push_back(named.at(axis) ? 1 : extent);
      if (named.at(axis)) {
        reduced_.push_back(static_cast<std::int64_t>(axis));
        terms_ *= extent;
      } else {
        remaining_.push_back(extent);
      }
    }
  }

  /// In each element of the result.
  Length terms() const { return Trace::length_of(terms_); }

  Tensor reduce(Op op, const Tensor& x) const {
    if (op != Op::sum) operation_.require_at_least(terms_, 1, "an empty axis has no extreme");
    return fold(op, x);
  }

  /// What to subtract from the terms of an exponential, so that the largest is 1. Any number would
  /// be right, so it needs no gradient.
  Tensor peak(const Tensor& x) const {
    const Tensor top = shaped(fold(Op::max, stop_gradient(x)), /*keepdims=*/true);
    return where(abs(top) < HUGE_VAL, top, 0);
  }

  Tensor shaped(const Tensor& result, bool keepdims) const {
    return operation_.reshaped(result, keepdims ? with_ones_ : remaining_);
  }

 private:
  Tensor fold(Op op, const Tensor& x) const {
    if (terms_ == 0) return operation_.coerce(0, {x.dtype(), remaining_});
    return reduced_.empty() ? x : operation_.add(op, {x.dtype(), remaining_}, {x}, reduced_);
  }

  const Operation& operation_;
  std::vector<std::int64_t> reduced_;
  Extent terms_ = 1;
  Extents remaining_;
  Extents with_ones_;
};

Tensor reduce(Op op, const Tensor& x, DType dtype, const Axes& axes, bool keepdims) {
  const Operation operation(info(op).name, {x});
  const Reducer reducer(operation, x, axes);
  return reducer.shaped(reducer.reduce(op, operation.converted(x, dtype)), keepdims);
}

/// With no axis, in the flattened tensor.
Tensor position_of(Op extreme, const Tensor& x, std::optional<std::int64_t> axis, bool keepdims) {
  const Operation operation(extreme == Op::max ? "argmax" : "argmin", {x});
  const Reducer reducer(operation, x, axis ? Axes(*axis) : all_axes(x));
  Extents counted = extents_of(x);
  for (std::size_t other = 0; axis && other < x.rank(); ++other) {
    if (other != operation.axis(*axis, x.rank())) counted[other] = 1;
  }
  const Tensor best = reducer.shaped(reducer.reduce(extreme, x), /*keepdims=*/true);
  // NOLINTNEXTLINE(misc-redundant-expression): a NaN differs from itself.
  const Tensor is_best = x == best || x != x;
  const Tensor positions =
      where(is_best, operation.counting(counted), std::numeric_limits<std::int64_t>::max());
  return reducer.shaped(reducer.reduce(Op::min, positions), keepdims);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axis, bool keepdims) {
  return reduce(Op::sum, x, is_floating(x.dtype()) ? x.dtype() : DType::i64, axis, keepdims);
}

Tensor pull_sum(const Pullback& p) {
  return Reducer(p.operation, p.x, p.node.attributes).shaped(p.g, /*keepdims=*/true);
}

Tensor max(const Tensor& x, const Axes& axis, bool keepdims) {
  return reduce(Op::max, x, x.dtype(), axis, keepdims);
}

Tensor min(const Tensor& x, const Axes& axis, bool keepdims) {
  return reduce(Op::min, x, x.dtype(), axis, keepdims);
}

// Ties share it.
Tensor pull_extreme(const Pullback& p) {
  const Reducer reducer(p.operation, p.x, p.node.attributes);
  const Tensor wins = p.x == reducer.shaped(p.y, /*keepdims=*/true);
  const Tensor winners = reducer.reduce(Op::sum, wins.astype(p.x.dtype()));
  return where(wins, reducer.shaped(p.g / winners, /*keepdims=*/true), 0);
}

Tensor mean(const Tensor& x, const Axes& axis, bool keepdims) {
  const Operation operation("mean", {x});
  const Reducer reducer(operation, x, axis);
  const Tensor total = reducer.reduce(Op::sum, x.astype(working_real(x.dtype())));
  return reducer.shaped((total / reducer.terms()).astype(real_result(x.dtype())), keepdims);
}

Tensor logsumexp(const Tensor& x, const Axes& axis, bool keepdims) {
  const Operation operation("logsumexp", {x});
  const Reducer reducer(operation, x, axis);
  const Tensor real = x.astype(working_real(x.dtype()));
  const Tensor peak = reducer.peak(real);
  const Tensor result =
      log(reducer.reduce(Op::sum, exp(real - peak))) + reducer.shaped(peak, /*keepdims=*/false);
  return reducer.shaped(result.astype(real_result(x.dtype())), keepdims);
}

Tensor softmax(const Tensor& x, const Axes& axis) {
  const Operation operation("softmax", {x});
  const Reducer reducer(operation, x, axis);
  const Tensor real = x.astype(working_real(x.dtype()));
  const Tensor weights = exp(real - reducer.peak(real));
  const Tensor total = reducer.shaped(reducer.reduce(Op::sum, weights), /*keepdims=*/true);
  return (weights / total).astype(real_result(x.dtype()));
}

Tensor argmax(const Tensor& x, std::int64_t axis, bool keepdims) {
  return position_of(Op::max, x, axis, keepdims);
}

Tensor argmin(const Tensor& x, std::int64_t axis, bool keepdims) {
  return position_of(Op::min, x, axis, keepdims);
}

Tensor sum(const Tensor& x) { return sum(x, all_axes(x)); }
Tensor mean(const Tensor& x) { return mean(x, all_axes(x)); }
Tensor max(const Tensor& x) { return max(x, all_axes(x)); }
Tensor min(const Tensor& x) { return min(x, all_axes(x)); }
Tensor logsumexp(const Tensor& x) { return logsumexp(x, all_axes(x)); }
Tensor argmax(const Tensor& x) { return position_of(Op::max, x, std::nullopt, false); }
Tensor argmin(const Tensor& x) { return position_of(Op::min, x, std::nullopt, false); }

}  // namespace jitkeep
