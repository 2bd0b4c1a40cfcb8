// Reverse-mode derivatives. The names are JAX's.
#pragma once

#include <cstddef>
#include <functional>
#include <tuple>
#include <utility>

#include <jitkeep/detail/transforms.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

/// Gives a function that takes the arguments of `function`, and returns a tuple of its result and
/// its gradient by argument `kArgument`. Call that inside a jitted function, or pass it to `jit`.
///
/// The argument is a floating-point tensor or a tree of them, and the gradient has its form. The
/// result is a floating-point tensor of rank 0, or a tuple that starts with one.
template <std::size_t kArgument = 0, class Function>
auto value_and_grad(Function function) {
  return [function = std::move(function)]<class... Args>(const Args&... args) {
    static_assert(kArgument < sizeof...(Args), "the call lacks the argument to differentiate by");
    using Point = detail::Member<kArgument, std::tuple<const Args&...>>;
    static_assert(detail::TreeOf<Point, Tensor>,
                  "a gradient is taken by a jitkeep::Tensor or a tree of them; to call with "
                  "arrays, write jitkeep::jit(name, jitkeep::grad(f))");
    const auto call_at = [&]<std::size_t... I>(const Point& point, std::index_sequence<I...>) {
      return std::invoke(function, std::get<I == kArgument>(std::tie(args, point))...);
    };
    using All = std::index_sequence_for<Args...>;
    using Value = detail::TensorTree<decltype(call_at(std::declval<Point>(), All()))>;
    using Gradient = detail::TensorTree<Point>;

    auto [value, gradient] = detail::trace_gradient(
        [&](detail::Tensors point) {
          return detail::tensors_of(call_at(detail::unflatten<Gradient>(std::move(point)), All()));
        },
        detail::tensors_of(std::get<kArgument>(std::tie(args...))));
    return std::tuple<Value, Gradient>(detail::unflatten<Value>(std::move(value)),
                                       detail::unflatten<Gradient>(std::move(gradient)));
  };
}

/// As `value_and_grad`, with the gradient alone.
template <std::size_t kArgument = 0, class Function>
auto grad(Function function) {
  return [both = value_and_grad<kArgument>(std::move(function))](const auto&... args) {
    return std::get<1>(both(args...));
  };
}

/// The same values, which a gradient takes for constants.
JITKEEP_API Tensor stop_gradient(const Tensor& x);

}  // namespace jitkeep
