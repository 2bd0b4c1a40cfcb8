// From the C++ types of a call to the plain lists of function.h, and back. Not for direct use.
#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <tuple>
#include <type_traits>
#include <vector>

#include <jitkeep/detail/function.h>
#include <jitkeep/detail/tree.h>
#include <jitkeep/ops.h>

namespace jitkeep::detail {

/// A leaf that the body sees as a Tensor.
template <class T>
concept Data = std::same_as<T, Array> || std::same_as<T, DynamicArray> ||
               std::same_as<T, Placeholder> || std::same_as<T, Tensor>;

template <class T>
using IsData = std::bool_constant<Data<T>>;

template <class T>
using IsForeign = std::bool_constant<Leaf<T> && !Data<T> && !Static<T>>;

/// For a call that becomes part of another trace.
struct AsConstant {
  Tensor operator()(const Tensor& tensor) const { return tensor; }
  Tensor operator()(const Array& array) const { return constant(array); }
  Tensor operator()(const DynamicArray& marked) const { return constant(marked.array()); }
  Tensor operator()(const Placeholder& /*refused_elsewhere*/) const { return {}; }
};

/// What the body gets for an argument: a tree with tensors, or the argument itself.
template <class T>
decltype(auto) traced(const T& argument, const auto& tensor_for) {
  if constexpr (has_node<T, IsData>()) {
    return map_tree(argument, [&]<class Item>(const Item& leaf) {
      if constexpr (Data<Item>) {
        return tensor_for(leaf);
      } else {
        return leaf;
      }
    });
  } else {
    return argument;
  }
}

template <class T>
using Traced = decltype(traced(std::declval<const T&>(), AsConstant()));

template <class Body, class... Args>
using Returned = std::remove_cvref_t<std::invoke_result_t<Body&, Traced<Args>&...>>;

template <class Body, class... Args>
auto invoke_on_tensors(Body& body, const auto& tensor_for, const Args&... args) {
  // NOLINTNEXTLINE(misc-const-correctness): a body may take its tensors by reference.
  std::tuple<Traced<Args>...> inputs{traced(args, tensor_for)...};
  // By value, as the body may return references to its inputs.
  return map_tree(std::apply(body, inputs), [](const auto& leaf) { return leaf; });
}

/// False, after one assertion that says why, unless the body can run with these arguments.
template <class Body, class... Args>
constexpr bool check_call() {
  constexpr bool kKnown = !(has_node<Args, IsForeign>() || ...);
  static_assert(kKnown,
                "an argument must be a jitkeep::Array, a number, a bool, an enum, a Shape or a "
                "string, or a vector or tuple of those");
  static_assert(!(HasLeaf<Args, Placeholder> || ...),
                "a Placeholder has no elements; it serves only warm_up, is_ready and pin");
  if constexpr (kKnown) {
    static_assert(
        std::invocable<Body&, Traced<Args>&...>,
        "the function must take each Array as a jitkeep::Tensor or a const reference to one, and "
        "static arguments as themselves; use Array::scalar to pass a number as a Tensor");
    return std::invocable<Body&, Traced<Args>&...>;
  }
  return false;
}

/// Only its address matters. Not constant, lest a linker fold two into one.
template <class... Types>
inline char identity_of = 0;

template <class Closure>
Tensors call_closure(const void* closure, const Tensor* inputs) {
  return (*static_cast<const Closure*>(closure))(inputs);
}

/// One Argument for each leaf and each vector. Without vectors it allocates nothing.
template <class... Args>
auto to_arguments(const Args&... args) {
  const auto write_to = [&]([[maybe_unused]] auto out) {
    (visit_tree(
         args, [&](const auto& leaf) { *out++ = to_argument(leaf); },
         [&](std::size_t size) { *out++ = Argument{Argument::Kind::list, size, nullptr}; }),
     ...);
  };
  if constexpr ((Fixed<Args> && ...)) {
    std::array<Argument, (count_leaves<Args>() + ... + 0)> arguments;
    write_to(arguments.begin());
    return arguments;
  } else {
    std::vector<Argument> arguments;
    write_to(std::back_inserter(arguments));
    return arguments;
  }
}

/// Where a call leaves a tree of results.
template <class Tree>
class Receiver {
 public:
  Destination destination() { return {.delivery = &delivery_}; }
  Tree take() { return unflatten<Tree>(std::move(delivery_.results)); }

 private:
  Delivery delivery_;
};

template <Fixed Tree>
class Receiver<Tree> {
 public:
  Destination destination() { return {.results = results_}; }
  Tree take() { return TreeBuilder<Array>(results_).next<Tree>(); }

 private:
  std::array<Array, count_leaves<Tree>()> results_;
};

}  // namespace jitkeep::detail
