#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "runtime/traced/run/dynamic_form.h"
#include "runtime/traced/run/executable.h"

namespace jitkeep {

/// One call of an Executable, in full generality: on a GPU, with dynamic axes, or with results in
/// the caller's memory. It borrows its arguments.
class Invocation {
 public:
  /// Checks the call, and asks the caller's allocator. If it throws, nothing has been written.
  Invocation(std::string_view function, const Executable& executable, const detail::Call& call);

  const Executable& executable() const { return executable_; }
  const detail::Call& call() const { return call_; }
  std::span<const std::int64_t> lengths() const {
    return executable_.dynamic() != nullptr ? lengths_.values() : executable_.lengths();
  }

  /// Makes the results for which the caller gave no memory that the kernel can use. Gives them all.
  std::span<const Array> make_results(const std::function<Array(const Layout&)>& allocate);

  /// After the kernel: calls `copy(to, from)` for each buffer that it could not write to itself.
  void fill_buffers(const std::function<void(const Array&, const Array&)>& copy) const;

  void run_on_cpu(KernelHost& host);

 private:
  Layout layout_of(std::size_t result) const;
  void take_buffers(std::span<const Array> buffers);
  void ask_allocator(const Allocator& allocator);

  std::string_view function_;
  const Executable& executable_;
  const detail::Call& call_;
  DynamicLengths lengths_;
  std::span<Array> results_;  ///< Those that are not made yet are default-made.
};

}  // namespace jitkeep
