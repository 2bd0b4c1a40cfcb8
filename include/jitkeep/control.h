// Loops and branches that stay such in the kernel. The names and arguments are JAX's.
//
// A carry is a tensor or a number, or a vector, tuple, pair or array of carries. A body gets it as
// tensors, and must return the same dtypes and shapes. A body runs once, to be traced. It may use
// tensors from outside, but its own can leave only by being returned.
#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <jitkeep/detail/transforms.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

/// `for (i = lo; i < hi; ++i) carry = body(i, carry)`. The index is an i64 that mixes with other
/// dtypes as a plain number does. Only where the bounds are numbers or Lengths is there a gradient.
template <class Body, class Init>
auto fori_loop(const Operand& lo, const Operand& hi, Body&& body, const Init& init) {
  using Carry = detail::TensorTree<Init>;
  return detail::unflatten<Carry>(detail::trace_fori_loop(
      lo, hi, detail::tensors_of(init), [&](const Tensor& index, detail::Tensors carry) {
        return detail::tensors_as<Carry>(body(index, detail::unflatten<Carry>(std::move(carry))));
      }));
}

/// `while (condition(carry)) carry = body(carry)`. It has no gradient.
template <class Condition, class Body, class Init>
auto while_loop(Condition&& condition, Body&& body, const Init& init) {
  using Carry = detail::TensorTree<Init>;
  return detail::unflatten<Carry>(detail::trace_while_loop(
      [&](detail::Tensors carry) {
        return detail::tensors_as<Tensor>(condition(detail::unflatten<Carry>(std::move(carry))));
      },
      [&](detail::Tensors carry) {
        return detail::tensors_as<Carry>(body(detail::unflatten<Carry>(std::move(carry))));
      },
      detail::tensors_of(init)));
}

/// Runs `[carry, y] = body(carry, x)` for each x along the first axis of `xs`, and gives a tuple of
/// the last carry and the stacked ys. `xs` and y may be trees of tensors too; for no y, return
/// `std::tuple()` as it. In reverse, each y still lands at the position of its x.
template <class Body, class Init, class Xs>
auto scan(Body&& body, const Init& init, const Xs& xs, bool reverse = false) {
  using Carry = detail::TensorTree<Init>;
  using X = detail::TensorTree<Xs>;
  using Step = std::remove_cvref_t<std::invoke_result_t<Body&, Carry, X>>;
  static_assert(detail::Tuple<Step> && std::tuple_size_v<Step> == 2,
                "the body of scan must return a std::tuple of the next carry and an output");
  using Y = detail::TensorTree<detail::Member<1, Step>>;

  auto [last, stacked] = detail::trace_scan(
      [&](detail::Tensors carry, detail::Tensors x) {
        const auto [next, y] =
            body(detail::unflatten<Carry>(std::move(carry)), detail::unflatten<X>(std::move(x)));
        return std::pair(detail::tensors_as<Carry>(next), detail::tensors_of(y));
      },
      detail::tensors_of(init), detail::tensors_of(xs), reverse);
  return std::tuple<Carry, Y>(detail::unflatten<Carry>(std::move(last)),
                              detail::unflatten<Y>(std::move(stacked)));
}

/// `predicate ? if_true(operands...) : if_false(operands...)`. Both are traced, and one runs.
template <class IfTrue, class IfFalse, class... Operands>
auto cond(const Operand& predicate, IfTrue&& if_true, IfFalse&& if_false,
          const Operands&... operands) {
  using Result = detail::TensorTree<std::invoke_result_t<IfTrue&, const Operands&...>>;
  return detail::unflatten<Result>(detail::trace_cond(
      predicate, [&] { return detail::tensors_of(if_true(operands...)); },
      [&] { return detail::tensors_as<Result>(if_false(operands...)); }));
}

}  // namespace jitkeep
