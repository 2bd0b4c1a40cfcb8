#include "runtime/executable.h"

#include <array>

#include "support/fail.h"

namespace jitkeep {
namespace {

/// Small enough for the stack of any thread or fibre.
constexpr ByteCount kStackScratch = 8_KiB;

}  // namespace

Executable::Executable(std::shared_ptr<const Resident> kernel, const TracedCall& traced,
                       Captures captures)
    : is_plain_(!traced.device && !traced.dynamic),
      device_(traced.device),
      captures_(std::move(captures)),
      kernel_(std::move(kernel)),
      dynamic_(traced.dynamic),
      result_sizes_(traced.result_sizes.begin(), traced.result_sizes.end()) {
  if (!device_) {
    const auto& for_cpu = static_cast<const CpuKernel&>(*kernel_);
    entry_ = for_cpu.entry();
    if (is_plain_) scratch_ = for_cpu.scratch({});
  }
  if (dynamic_) return;
  const Region& graph = traced.graph.main;
  results_.reserve(graph.results.size());
  for (const NodeId result : graph.results) {
    results_.push_back(Layout(type_at(graph.nodes[result].type, {})).on(device_));
  }
}

ByteCount Executable::own_bytes() const {
  constexpr ByteCount kPerCapture = heap_cost(sizeof(Capture) + sizeof(Captures::value_type));
  return heap_cost(results_.capacity() * sizeof(Layout)) +
         heap_cost(result_sizes_.capacity() * sizeof(std::size_t)) +
         heap_cost(captures_.capacity() * sizeof(Captures::value_type)) +
         kPerCapture * captures_.size() + (dynamic_ ? dynamic_->heap_bytes() : ByteCount{});
}

ByteCount Executable::capture_bytes() const {
  ByteCount total;
  for (const auto& capture : captures_) total += capture->charged();
  return total;
}

std::int32_t Executable::run_with_scratch(void* const* buffers, const std::int64_t* lengths,
                                          ByteCount size, ScratchPool& scratch) const {
  if (size <= kStackScratch) {
    alignas(kScratchAlignment) std::array<char, kStackScratch.value> on_stack;
    return entry_(buffers, lengths, on_stack.data(), nullptr);
  }
  const ScratchPool::Loan loan(scratch, size);
  return entry_(buffers, lengths, loan.data(), nullptr);
}

void Executable::throw_failure(std::int32_t status) {
  fail(ErrorCode::system, "a kernel failed with status {}", status);
}

}  // namespace jitkeep
