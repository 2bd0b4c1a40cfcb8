// The warm path: from a call's arguments to a running kernel. It is all inline.
#pragma once

#include <memory>
#include <string_view>

#include <jitkeep/detail/function.h>

#include "runtime/array_data.h"
#include "runtime/capture_keeper.h"
#include "runtime/cpu_kernel.h"
#include "runtime/scratch_pool.h"
#include "runtime/small_buffer.h"
#include "runtime/traced_call.h"

namespace jitkeep {

/// All that a trace can depend on, as words: the function, the C++ types of the arguments, each
/// array's layout and each static value.
class SignatureWords {
 public:
  SignatureWords(std::uint64_t function_id, const detail::Call& call) : words_(most_words(call)) {
    words_.push_back(function_id);
    words_.push_back(reinterpret_cast<std::uintptr_t>(call.tracer));
    for (const detail::Argument& argument : call.arguments) {
      if (argument.kind == Kind::array) {
        for (const std::uint64_t word : array_in(argument).layout()) words_.push_back(word);
      } else {
        add_static(argument);
      }
    }
  }

  ShortcutKey key() const { return ShortcutKey(words_.items()); }

 private:
  using Kind = detail::Argument::Kind;

  static std::size_t most_words(const detail::Call& call) {
    std::size_t count = 2;
    for (const detail::Argument& argument : call.arguments) {
      if (argument.kind == Kind::array) count += array_in(argument).layout().size();
      if (argument.kind != Kind::array) count += 2;
      if (argument.points_to_bytes()) count += argument.bits / sizeof(std::uint64_t);
    }
    return count;
  }

  void add_static(const detail::Argument& argument) {
    words_.push_back(argument.bits);
    if (!argument.points_to_bytes()) return;
    append_as_words({static_cast<const char*>(argument.pointer), argument.bits}, words_);
  }

  SmallBuffer<std::uint64_t> words_;
};

/// What a call needs once its words are known: the kernel, its captures and its results' layouts.
class Signature final : public Shortcut {
 public:
  /// The kernel is a CudaBinary if the call is on a GPU, and else a CpuKernel.
  Signature(const ShortcutKey& key, const Digest& entry, std::shared_ptr<const Resident> kernel,
            const TracedCall& traced, Captures captures);

  std::optional<int> device() const { return device_; }
  const Resident& kernel() const { return *kernel_; }
  std::span<const Layout> results() const { return results_; }
  const Captures& captures() const { return captures_; }

  void run_on_cpu(const detail::Call& call, ScratchPool& scratch) const {
    SmallBuffer<void*> buffers(results_.size() + call.arguments.size() + captures_.size());
    for (std::size_t i = 0; i < results_.size(); ++i) {
      buffers.push_back(detail::ArrayData::allocate(results_[i], call.results[i]));
    }
    for (const detail::Argument& argument : call.arguments) {
      if (argument.kind == detail::Argument::Kind::array)
        buffers.push_back(array_in(argument).elements());
    }
    for (const auto& capture : captures_) {
      buffers.push_back(detail::ArrayData::of(capture->array()).elements());
    }
    void* const* const table = buffers.items().data();
    const std::int32_t status = scratch_ > ByteCount{} ? run_with_scratch(table, scratch)
                                                       : entry_(table, nullptr, nullptr, nullptr);
    if (status != 0) throw_failure(status);
  }

  /// The memory that it alone takes, and that of the captures which it keeps alive.
  ByteCount own_bytes() const;
  ByteCount capture_bytes() const;

 private:
  std::int32_t run_with_scratch(void* const* buffers, ScratchPool& scratch) const;
  [[noreturn]] static void throw_failure(std::int32_t status);

  std::optional<int> device_;
  KernelEntry entry_ = nullptr;
  ByteCount scratch_;
  SlabVector<Layout> results_;
  Captures captures_;
  std::shared_ptr<const Resident> kernel_;
};

}  // namespace jitkeep
