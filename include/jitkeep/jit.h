#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <jitkeep/array.h>
#include <jitkeep/detail/function.h>
#include <jitkeep/ops.h>
#include <jitkeep/tensor.h>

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
  /// the body gets their values, and each new value is traced anew. Returns an Array, or a tuple of
  /// them.
  ///
  /// Given a Tensor, the call becomes part of the caller's trace instead, and returns tensors.
  template <class... Args>
  auto operator()(const Args&... args) const {
    constexpr bool kKnownKinds = ((kIsData<Args> || detail::Static<Args>) && ...);
    static_assert(
        kKnownKinds,
        "an argument must be a jitkeep::Array, a number, a bool, an enum, a Shape or a string");
    if constexpr (!kKnownKinds) {
      return Array();  // Leaves the assertion as the only error.
    } else if constexpr (!std::invocable<Body&, Traced<Args>...>) {
      static_assert(
          std::invocable<Body&, Traced<Args>...>,
          "the function must take each Array as a jitkeep::Tensor or a const reference to one, and "
          "static arguments as themselves; use Array::scalar to pass a number as a Tensor");
      return Array();
    } else if constexpr ((std::same_as<Args, Tensor> || ...)) {
      return call_inline(std::index_sequence_for<Args...>(), args...);
    } else {
      return call_compiled(args...);
    }
  }

  /// Gets the kernel that a call with these arguments would run, and pins it. It runs nothing.
  template <class... Args>
  KernelPin pin(const Args&... args) const {
    static_assert(((std::same_as<Args, Array> || detail::Static<Args>) && ...),
                  "pin takes the arguments of a call: arrays and static values");
    std::array<Array, count_results<Returned<Args...>>()> unused;
    return submit<&detail::Function::pin>(unused, args...);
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

  template <class T>
  static constexpr bool kIsData = std::same_as<T, Array> || std::same_as<T, Tensor>;

  template <class T>
  using Traced = std::conditional_t<kIsData<T>, Tensor&, const T&>;

  template <class T>
  static Traced<T> traced([[maybe_unused]] const T* argument, [[maybe_unused]] Tensor& input) {
    if constexpr (kIsData<T>) {
      return input;
    } else {
      return *argument;
    }
  }

  static Tensor input_for(const Tensor& tensor) { return tensor; }
  static Tensor input_for(const Array& array) { return constant(array); }
  static Tensor input_for(const detail::Static auto& /*value*/) { return {}; }

  template <std::size_t... I, class... Args>
  auto call_inline(std::index_sequence<I...> /*positions*/, const Args&... args) const {
    const detail::InlinedCall scope(name());
    std::array<Tensor, sizeof...(Args)> inputs{input_for(args)...};
    return std::invoke(shared_->body, traced(&args, inputs[I])...);
  }

  template <class... Args>
  using Returned = std::remove_cvref_t<std::invoke_result_t<Body&, Traced<Args>...>>;

  template <class Result>
  static constexpr std::size_t count_results() {
    if constexpr (std::same_as<Result, Tensor>) {
      return 1;
    } else {
      static_assert(
          requires { sizeof(std::tuple_size<Result>); },
          "the function must return a jitkeep::Tensor or a std::tuple of them");
      return std::tuple_size_v<Result>;
    }
  }

  template <class... Args>
  auto call_compiled(const Args&... args) const {
    if constexpr (std::same_as<Returned<Args...>, Tensor>) {
      Array result;
      submit<&detail::Function::call>({&result, 1}, args...);
      return result;
    } else {
      std::array<Array, count_results<Returned<Args...>>()> results;
      submit<&detail::Function::call>(results, args...);
      return std::tuple_cat(std::move(results));
    }
  }

  /// One type whatever is asked for, as the tracer's address is part of the signature.
  template <std::size_t... I, class... Args>
  auto make_tracer(std::index_sequence<I...> /*positions*/, const Args&... args) const {
    return [&]([[maybe_unused]] std::span<Tensor> inputs, std::span<Tensor> outputs) {
      store(std::invoke(shared_->body, traced(&args, inputs[I])...), outputs);
    };
  }

  template <auto kRequest, class... Args>
  auto submit(std::span<Array> results, const Args&... args) const {
    const auto trace = make_tracer(std::index_sequence_for<Args...>(), args...);
    const std::array<detail::Argument, sizeof...(Args)> arguments{detail::describe(args)...};
    return (shared_->function.*
            kRequest)({arguments, results, &call_closure<decltype(trace)>, &trace});
  }

  template <class Closure>
  static void call_closure(const void* closure, std::span<Tensor> inputs,
                           std::span<Tensor> outputs) {
    (*static_cast<const Closure*>(closure))(inputs, outputs);
  }

  static void store(const Tensor& tensor, std::span<Tensor> outputs) { outputs[0] = tensor; }
  static void store(const auto& tuple, std::span<Tensor> outputs) {
    auto next = outputs.begin();
    std::apply([&](const auto&... tensor) { ((*next++ = tensor), ...); }, tuple);
  }

  std::shared_ptr<Shared> shared_;
};

/// Jits `body` in the default runtime. The name is for messages and cachectl, and is in no key.
template <class Body>
Jitted<Body> jit(std::string name, Body body) {
  return {std::move(name), std::move(body), nullptr};
}

}  // namespace jitkeep
