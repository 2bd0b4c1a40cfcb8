// What the templates of control.h and grad.h hand to the library. Not for direct use.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <jitkeep/detail/tree.h>
#include <jitkeep/export.h>
#include <jitkeep/tensor.h>

namespace jitkeep::detail {

using Tensors = Flat<Tensor>;

template <class T>
using TensorTree = WithLeaves<std::remove_cvref_t<T>, Tensor>;

/// A number becomes a tensor of rank 0.
JITKEEP_API Tensor as_tensor(const Operand& operand);

Tensors tensors_of(const auto& tree) {
  return flatten<Tensor>(tree, []<class T>(const T& leaf) {
    static_assert(std::convertible_to<const T&, Operand>,
                  "only tensors and numbers can be carried or returned, alone or in vectors and "
                  "tuples; use jitkeep::constant for an Array");
    return as_tensor(leaf);
  });
}

template <class Expected, class T>
Tensors tensors_as(const T& tree) {
  static_assert(std::same_as<TensorTree<T>, Expected>,
                "a loop's body must return its carry in the form that it got, a condition one "
                "tensor, and both branches the same form");
  return tensors_of(tree);
}

using Transform = std::function<Tensors(Tensors)>;
using IndexedBody = std::function<Tensors(const Tensor& index, Tensors carry)>;
using ScanBody = std::function<std::pair<Tensors, Tensors>(Tensors carry, Tensors x)>;
using Branch = std::function<Tensors()>;

JITKEEP_API Tensors trace_fori_loop(const Operand& lo, const Operand& hi, const Tensors& init,
                                    const IndexedBody& body);
JITKEEP_API Tensors trace_while_loop(const Transform& condition, const Transform& body,
                                     const Tensors& init);
JITKEEP_API std::pair<Tensors, Tensors> trace_scan(const ScanBody& body, const Tensors& init,
                                                   const Tensors& xs, bool reverse);
JITKEEP_API Tensors trace_cond(const Operand& predicate, const Branch& if_true,
                               const Branch& if_false);

/// Gives the function's results, and the gradient of the first.
JITKEEP_API std::pair<Tensors, Tensors> trace_gradient(const Transform& function, Tensors point);

}  // namespace jitkeep::detail
