#include "runtime/traced/run/executable.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/fail.h"

namespace jitkeep {
namespace {

/// Small enough for the stack of any thread or fibre.
constexpr ByteCount kStackScratch = 8_KiB;

bool is_little_work(const Region& graph) {
  constexpr double kMostOperations = 30'000;
  return std::ranges::all_of(graph.nodes, [](const Node& node) { return node.regions.empty(); }) &&
         count_operations(graph) <= kMostOperations;
}

bool may_overlap(const detail::ArrayData& input, const void* buffer, ByteCount size) {
  if (!input.is_contiguous()) return true;
  std::uintptr_t bytes = size_of(input.dtype());
  for (const std::uint64_t length : input.layout().subspan(1)) bytes *= length;
  const auto read = std::bit_cast<std::uintptr_t>(input.elements());
  const auto written = std::bit_cast<std::uintptr_t>(buffer);
  return read < written + size.value && written < read + bytes;
}

}  // namespace

Executable::Executable(std::shared_ptr<const CachedObject> kernel, const TracedCall& traced,
                       Captures captures, std::span<const std::int64_t> lengths)
    : is_plain_(!traced.device && !traced.dynamic),
      is_brief_(is_plain_ && is_little_work(traced.graph.main)),
      device_(traced.device),
      captures_(std::move(captures)),
      lengths_(lengths.begin(), lengths.end()),
      dynamic_(traced.dynamic),
      result_sizes_(traced.result_sizes.begin(), traced.result_sizes.end()),
      data_(traced.data) {
  take_kernel(std::move(kernel));
  if (dynamic_) return;
  const Region& graph = traced.graph.main;
  results_.reserve(graph.results.size());
  for (const NodeId result : graph.results) {
    results_.push_back(Layout(type_at(graph.nodes[result].type, {})).on(device_));
  }
}

void Executable::take_kernel(std::shared_ptr<const CachedObject> kernel) {
  kernel_ = std::move(kernel);
  if (device_) return;
  const auto& for_cpu = static_cast<const CpuKernel&>(*kernel_);
  entry_ = for_cpu.entry();
  scratch_ = for_cpu.scratch().is_empty() ? nullptr : &for_cpu.scratch();
}

Executable Executable::with_own_kernel(std::shared_ptr<const CachedObject> kernel) const {
  Executable own = *this;
  own.take_kernel(std::move(kernel));
  own.lengths_.clear();
  return own;
}

bool Executable::try_run_into(std::span<const Array> given, const detail::Call& call,
                              KernelHost& host) const {
  if (given.size() != 1 || results_.size() != 1 || !captures_.empty()) return false;
  const detail::ArrayData& buffer = detail::ArrayData::of(given[0]);
  if (!std::ranges::equal(buffer.layout(), results_[0].words())) return false;
  for (const detail::Argument& argument : call.arguments) {
    if (argument.kind == detail::Argument::Kind::array &&
        may_overlap(array_in(argument), buffer.elements(), results_[0].bytes())) {
      return false;
    }
  }
  SmallBuffer<void*> buffers(1 + call.arguments.size() + scratch_slots());
  buffers.push_back(buffer.elements());
  run_on_cpu(buffers, call, lengths_, host);
  return true;
}

ByteCount Executable::own_bytes() const {
  constexpr ByteCount kPerCapture = heap_cost(sizeof(Capture) + sizeof(Captures::value_type));
  return heap_cost(results_.capacity() * sizeof(Layout)) +
         heap_cost(lengths_.capacity() * sizeof(std::int64_t)) +
         heap_cost(result_sizes_.capacity() * sizeof(std::size_t)) +
         heap_cost(captures_.capacity() * sizeof(Captures::value_type)) + ByteCount{data_.bytes} +
         kPerCapture * captures_.size() + (dynamic_ ? dynamic_->heap_bytes() : ByteCount{});
}

ByteCount Executable::capture_bytes() const {
  ByteCount total;
  for (const auto& capture : captures_) total += capture->charged();
  return total;
}

std::int32_t Executable::run_with_scratch(SmallBuffer<void*>& buffers,
                                          std::span<const std::int64_t> lengths,
                                          KernelHost& host) const {
  SmallBuffer<std::int64_t> offsets(scratch_->slots.size());
  const ByteCount size =
      scratch_->lay_out(lengths, [&](std::int64_t at) { offsets.push_back(at); });
  const auto run_in = [&](void* memory) {
    for (const std::int64_t at : offsets.items())
      buffers.push_back(static_cast<char*>(memory) + at);
    return entry_(buffers.items().data(), lengths.data(), memory, &host);
  };
  if (size <= kStackScratch) {
    alignas(kScratchAlignment) std::array<char, kStackScratch.value> on_stack;
    return run_in(on_stack.data());
  }
  const ScratchPool::Buffer buffer(host.scratch(), size);
  return run_in(buffer.data());
}

void Executable::throw_failure(std::int32_t status) {
  fail(ErrorCode::system, "a kernel failed with status {}", status);
}

}  // namespace jitkeep
