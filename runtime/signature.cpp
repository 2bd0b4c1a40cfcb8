#include "runtime/signature.h"

#include <array>

#include "support/fail.h"

namespace jitkeep {
namespace {

/// Small enough for the stack of any thread or fibre.
constexpr ByteCount kStackScratch = 8_KiB;

}  // namespace

Signature::Signature(const ShortcutKey& key, const Digest& entry,
                     std::shared_ptr<const Resident> kernel, const TracedCall& traced,
                     Captures captures)
    : Shortcut(key, entry),
      device_(traced.device),
      captures_(std::move(captures)),
      kernel_(std::move(kernel)) {
  if (!device_) {
    const auto& for_cpu = static_cast<const CpuKernel&>(*kernel_);
    entry_ = for_cpu.entry();
    scratch_ = for_cpu.scratch();
  }
  const Region& graph = traced.graph.main;
  results_.reserve(graph.results.size());
  for (const NodeId result : graph.results) {
    results_.push_back(Layout(graph.nodes[result].type).on(device_));
  }
}

ByteCount Signature::own_bytes() const {
  constexpr ByteCount kPerCapture = heap_cost(sizeof(Capture) + sizeof(Captures::value_type));
  return heap_cost(sizeof *this) + heap_cost(results_.capacity() * sizeof(Layout)) +
         heap_cost(captures_.capacity() * sizeof(Captures::value_type)) +
         kPerCapture * captures_.size();
}

ByteCount Signature::capture_bytes() const {
  ByteCount total;
  for (const auto& capture : captures_) total += capture->charged();
  return total;
}

std::int32_t Signature::run_with_scratch(void* const* buffers, ScratchPool& scratch) const {
  if (scratch_ <= kStackScratch) {
    alignas(kScratchAlignment) std::array<char, kStackScratch.value> on_stack;
    return entry_(buffers, nullptr, on_stack.data(), nullptr);
  }
  const ScratchPool::Loan loan(scratch, scratch_);
  return entry_(buffers, nullptr, loan.data(), nullptr);
}

void Signature::throw_failure(std::int32_t status) {
  fail(ErrorCode::system, "a kernel failed with status {}", status);
}

}  // namespace jitkeep
