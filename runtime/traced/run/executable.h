#pragma once

#include <memory>
#include <optional>
#include <span>

#include <jitkeep/detail/function.h>

#include "runtime/arrays/array_data.h"
#include "runtime/cpu/cpu_kernel.h"
#include "runtime/cpu/kernel_host.h"
#include "runtime/traced/capture_pool.h"
#include "runtime/traced/traced_call.h"
#include "support/memory/small_buffer.h"

namespace jitkeep {

/// All that a call needs from its trace: the kernel, its captures and the form of its results. A
/// copy keeps them alive.
class Executable {
 public:
  /// The kernel is a CudaBinary if the call is on a GPU, and else a CpuKernel. A general one comes
  /// with its lengths.
  Executable(std::shared_ptr<const CachedObject> kernel, const TracedCall& traced,
             Captures captures, std::span<const std::int64_t> lengths = {});

  /// A copy with the kernel that has its lengths fixed.
  Executable with_own_kernel(std::shared_ptr<const CachedObject> kernel) const;

  std::optional<int> device() const { return device_; }
  const std::shared_ptr<const CachedObject>& kernel() const { return kernel_; }
  const Captures& captures() const { return captures_; }
  std::span<const std::int64_t> lengths() const { return lengths_; }

  /// Null if there is no dynamic axis.
  const DynamicForm* dynamic() const { return dynamic_.get(); }
  std::span<const Layout> results() const { return results_; }  ///< Unless there is one.
  std::span<const std::size_t> result_sizes() const { return result_sizes_; }

  /// On the CPU, with no dynamic axis.
  bool is_plain() const { return is_plain_; }

  void prepare(detail::Caller& caller) const {
    if (data_.value) caller.data.value = data_.value;
    if (!is_brief_) caller.before_waiting();
  }

  // The warm paths, for a plain one. Any other call takes an Invocation.

  void run_plain(const detail::Call& call, KernelHost& host) const {
    SmallBuffer<void*> buffers(results_.size() + call.arguments.size() + captures_.size() +
                               scratch_slots());
    for (std::size_t i = 0; i < results_.size(); ++i) {
      buffers.push_back(detail::ArrayData::allocate(results_[i], call.destination.results[i]));
    }
    run_on_cpu(buffers, call, lengths_, host);
  }

  /// Runs it if its one result fits the buffer, which no input can overlap.
  bool try_run_into(std::span<const Array> given, const detail::Call& call, KernelHost& host) const;

  std::size_t scratch_slots() const { return scratch_ != nullptr ? scratch_->slots.size() : 0; }

  /// `buffers` has the results, and room for the rest of the kernel convention's.
  void run_on_cpu(SmallBuffer<void*>& buffers, const detail::Call& call,
                  std::span<const std::int64_t> lengths, KernelHost& host) const {
    for (const detail::Argument& argument : call.arguments) {
      if (argument.kind == detail::Argument::Kind::array)
        buffers.push_back(array_in(argument).elements());
    }
    for (const auto& capture : captures_) {
      buffers.push_back(detail::ArrayData::of(capture->array()).elements());
    }
    const std::int32_t status =
        scratch_ != nullptr ? run_with_scratch(buffers, lengths, host)
                            : entry_(buffers.items().data(), lengths.data(), nullptr, &host);
    if (status != 0) throw_failure(status);
  }

  /// The heap memory that it alone takes, and that of the captures which it keeps alive.
  ByteCount own_bytes() const;
  ByteCount capture_bytes() const;

 private:
  void take_kernel(std::shared_ptr<const CachedObject> kernel);
  std::int32_t run_with_scratch(SmallBuffer<void*>& buffers, std::span<const std::int64_t> lengths,
                                KernelHost& host) const;
  [[noreturn]] static void throw_failure(std::int32_t status);

  bool is_plain_;
  bool is_brief_;  ///< It takes microseconds, for certain.
  std::optional<int> device_;
  KernelEntry entry_ = nullptr;
  const ScratchLayout* scratch_ = nullptr;  ///< The CPU kernel's, unless it is empty.
  SlabVector<Layout> results_;
  Captures captures_;
  SlabVector<std::int64_t> lengths_;
  std::shared_ptr<const CachedObject> kernel_;
  std::shared_ptr<const DynamicForm> dynamic_;
  SlabVector<std::size_t> result_sizes_;
  detail::SignatureData data_;
};

}  // namespace jitkeep
