// The GIL, Ctrl-C and Python's exceptions around a call into the library.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include <jitkeep/detail/foreign.h>
#include <jitkeep/interrupt.h>

#include "py_ref.h"

namespace jitkeep::python {

/// At exit, Python ends a daemon thread that asks for the GIL by unwinding it. Our destructors
/// would then run without the GIL, so the thread sleeps instead.
auto unless_exiting(const auto& action) {
  try {
    return action();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Python counts its own frames against its recursion limit, but not the size of ours.
inline void check_stack() {
  if (!detail::is_stack_nearly_full()) return;
  PyErr_SetString(PyExc_RecursionError, "the calls nest too deep for this thread's stack");
  throw nb::python_error();
}

nb::object call_python(nb::handle function, const auto&... arguments) {
  check_stack();
  const nb::tuple packed = nb::make_tuple(arguments...);
  const nb::handle result =
      unless_exiting([&] { return PyObject_Call(function.ptr(), packed.ptr(), nullptr); });
  if (!result.is_valid()) throw nb::python_error();
  return nb::steal(result);
}

/// One call into the library. It starts and ends with the GIL, and is without it after `release`.
class GilScope {
 public:
  GilScope() = default;
  GilScope(const GilScope&) = delete;
  GilScope& operator=(const GilScope&) = delete;
  ~GilScope() { acquire(); }

  void release();
  void acquire() {
    if (saved_ != nullptr) restore_thread();
    release_dropped();
  }

  /// For a callback from the library. What Python raises becomes an exception that needs no GIL.
  auto with_gil(const auto& action) {
    const Reacquire reacquire(*this);
    try {
      return action();
    } catch (const nb::python_error& error) {
      throw_without_gil(error);
    }
  }

 private:
  class Reacquire {
   public:
    explicit Reacquire(GilScope& gil) : gil_(gil) {
      if (gil_.saved_ != nullptr) gil_.restore_thread();
    }
    Reacquire(const Reacquire&) = delete;
    Reacquire& operator=(const Reacquire&) = delete;
    ~Reacquire() { gil_.release(); }

   private:
    GilScope& gil_;
  };

  void restore_thread();
  void run_signal_handlers();
  [[noreturn]] static void throw_without_gil(const nb::python_error& error);

  PyThreadState* saved_ = nullptr;
  std::optional<InterruptScope> interrupts_;
};

struct ReleasedGil : GilScope {
  ReleasedGil() { release(); }
};

/// For a bound function that touches no Python object.
inline constexpr nb::call_guard<ReleasedGil> kWithoutGil{};

auto without_gil(const auto& action) {
  const ReleasedGil released;
  return action();
}

/// In a catch block, with the GIL: makes what it caught Python's current error.
void raise_in_python() noexcept;

void translate_errors();

}  // namespace jitkeep::python
