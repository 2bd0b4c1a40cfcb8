#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <jitkeep/arguments.h>
#include <jitkeep/array.h>
#include <jitkeep/detail/binding.h>
#include <jitkeep/detail/function.h>
#include <jitkeep/ops.h>
#include <jitkeep/results.h>
#include <jitkeep/tensor.h>
#include <jitkeep/warm_up.h>

namespace jitkeep {

/// A function that runs as compiled code; `jit` makes one.
///
/// Any number of threads may call it at once. Its body runs only to be traced: on the first call
/// with each signature, and again if the cache has dropped that signature. So the body should
/// compute from its arguments and from captures that do not change.
///
/// Copies share one body and one set of signatures. Kernels outlive the function, and serve any
/// other that computes the same thing.
template <class Body>
class Jitted {
 public:
  Jitted(std::string name, Body body, std::shared_ptr<Engine> engine)
      : shared_(std::make_shared<Shared>(std::move(name), std::move(body), std::move(engine))) {}

  const std::string& name() const { return shared_->function.name(); }

  /// The body gets a Tensor for each Array. Numbers, bools, enums, shapes and strings are static:
  /// the body gets their values, and each new value is traced anew. Arguments and results may nest
  /// in vectors, tuples, pairs and arrays. Returns an Array for each Tensor that the body does.
  ///
  /// Given a Tensor, the call becomes part of the caller's trace instead, and returns tensors.
  template <class... Args>
  auto operator()(const Args&... args) const {
    if constexpr (!detail::check_call<Body, Args...>()) {
      return Array();  // Leaves the assertion as the only error.
    } else if constexpr ((detail::HasLeaf<Args, Tensor> || ...)) {
      const detail::InlinedCall scope(name());
      return detail::invoke_on_tensors(shared_->body, detail::AsConstant(), args...);
    } else {
      detail::Receiver<Results<Args...>> results;
      submit<&detail::Function::call>(results.destination(), args...);
      return results.take();
    }
  }

  /// Writes the results into a Writable for each, alone or in vectors and tuples. They must have
  /// the results' dtypes and shapes. One that overlaps an argument costs a copy.
  template <class Buffers, class... Args>
    requires detail::TreeOf<Buffers, Writable>
  void call_into(const Buffers& buffers, const Args&... args) const {
    static_assert(detail::check_call<Body, Args...>());
    const auto views = detail::flatten<Array>(buffers, std::mem_fn(&Writable::view));
    detail::Delivery delivery{.buffers = views.leaves};
    submit<&detail::Function::call>({.delivery = &delivery}, args...);
  }

  /// A call whose results take their memory from the allocator.
  template <class... Args>
  auto call_with(const Allocator& allocator, const Args&... args) const {
    static_assert(detail::check_call<Body, Args...>());
    detail::Delivery delivery{.allocator = &allocator};
    submit<&detail::Function::call>({.delivery = &delivery}, args...);
    return detail::unflatten<Results<Args...>>(std::move(delivery.results));
  }

  /// A call that waits for no compiler and no disk. If its kernel is not in memory, it starts a
  /// warm-up and gives nothing. If that warm-up fails, the next such call throws its Error.
  template <class... Args>
  auto try_call(const Args&... args) const {
    static_assert(detail::check_call<Body, Args...>());
    detail::Receiver<Results<Args...>> results;
    const bool ran = submit<&detail::Function::try_call>(results.destination(), args...);
    return ran ? std::optional(results.take()) : std::nullopt;
  }

  // These take the arguments of a call, where a Placeholder may stand for an array. They run
  // nothing.

  /// Traces now, and gets the kernel in the background, beside other warm-ups.
  template <class... Args>
  WarmUp warm_up(const Args&... args) const {
    return submit<&detail::Function::warm_up>({}, args...);
  }

  /// `warm_up` for each tuple of arguments.
  template <std::ranges::input_range Signatures>
  WarmUp warm_up_each(Signatures&& signatures) const {
    WarmUp all;
    for (const auto& arguments : signatures) {
      all += std::apply([this](const auto&... args) { return this->warm_up(args...); }, arguments);
    }
    return all;
  }

  /// Whether the kernel is in memory now.
  template <class... Args>
  bool is_ready(const Args&... args) const {
    return submit<&detail::Function::is_ready>({}, args...);
  }

  /// Gets the kernel, and pins it.
  template <class... Args>
  KernelPin pin(const Args&... args) const {
    return submit<&detail::Function::pin>({}, args...);
  }

  /// Removes its signatures and kernels from memory, but for those that are pinned or that another
  /// function uses. The disk tier is left alone.
  void clear() const { shared_->function.clear(); }

 private:
  struct Shared {
    Shared(std::string name, Body callable, std::shared_ptr<Engine> engine)
        : function(std::move(name), std::move(engine)), body(std::move(callable)) {}
    detail::Function function;
    Body body;
  };

  template <class... Args>
  using Results = detail::WithLeaves<detail::Returned<Body, Args...>, Array>;

  template <auto kRequest, class... Args>
  auto submit(detail::Destination destination, const Args&... args) const {
    static_assert(!(detail::HasLeaf<Args, Tensor> || ...),
                  "only a plain call takes tensors; this takes arrays and static values");
    static_assert(detail::TreeOf<detail::Returned<Body, Args...>, Tensor>,
                  "the function must return a jitkeep::Tensor, or vectors or tuples of them");
    const auto trace = [&](const Tensor* inputs) {
      const auto next_input = [&](const auto& /*array*/) { return *inputs++; };
      return detail::tensors_of(detail::invoke_on_tensors(shared_->body, next_input, args...));
    };
    const auto arguments = detail::to_arguments(args...);
    return (shared_->function.*kRequest)({.arguments = arguments,
                                          .types = &detail::identity_of<detail::Traced<Args>...>,
                                          .tracer = &detail::call_closure<decltype(trace)>,
                                          .closure = &trace,
                                          .destination = destination});
  }

  std::shared_ptr<Shared> shared_;
};

/// Jits `body` in the default runtime. The name is for messages and cachectl, and is in no key.
template <class Body>
Jitted<Body> jit(std::string name, Body body) {
  return {std::move(name), std::move(body), nullptr};
}

}  // namespace jitkeep
