#include "runtime/traced/run/invocation.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/describe.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using detail::ArrayData;

/// An array's addresses, from its lowest element to past its highest.
struct Addresses {
  Addresses() = default;
  explicit Addresses(const ArrayData& data) {
    const Footprint footprint(data);
    if (footprint.size == ByteCount{}) return;
    first = std::bit_cast<std::uintptr_t>(data.elements()) - footprint.before_first;
    end = first + footprint.size.value;
  }

  auto operator<=>(const Addresses&) const = default;
  bool overlap(const Addresses& other) const { return first < other.end && other.first < end; }

  std::uintptr_t first = 0;
  std::uintptr_t end = 0;
};

/// The caller's buffer for one result.
struct Written {
  Addresses addresses;
  std::size_t result = 0;
};

}  // namespace

Invocation::Invocation(std::string_view function, const Executable& executable,
                       const detail::Call& call)
    : function_(function),
      executable_(executable),
      call_(call),
      lengths_(call.arguments),
      results_(call.destination.results) {
  const DynamicForm* const dynamic = executable.dynamic();
  if (dynamic != nullptr) dynamic->check(call.arguments, lengths_);

  detail::Delivery* const delivery = call.destination.delivery;
  if (delivery == nullptr) return;
  auto& [leaves, sizes] = delivery->results;
  leaves.resize(dynamic != nullptr ? dynamic->results().size() : executable.results().size());
  sizes.assign(executable.result_sizes().begin(), executable.result_sizes().end());
  results_ = leaves;
  if (delivery->buffers) take_buffers(*delivery->buffers);
  if (delivery->allocator != nullptr) ask_allocator(*delivery->allocator);
}

Layout Invocation::layout_of(std::size_t result) const {
  const DynamicForm* const dynamic = executable_.dynamic();
  if (dynamic == nullptr) return executable_.results()[result];
  return Layout(type_at(dynamic->results()[result], lengths())).on(executable_.device());
}

void Invocation::take_buffers(std::span<const Array> buffers) {
  if (buffers.size() != results_.size()) {
    fail(ErrorCode::invalid_argument, "{}: it has {} results, but was given buffers for {}",
         printable(function_), results_.size(), buffers.size());
  }
  SmallBuffer<Written> all(buffers.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const Layout wanted = layout_of(i);
    if (!std::ranges::equal(ArrayData::of(buffers[i]).layout(), wanted.words())) {
      const Array result = ArrayData::borrow(wanted, nullptr);
      const ErrorCode code = result.dtype() != buffers[i].dtype()   ? ErrorCode::wrong_dtype
                             : result.shape() != buffers[i].shape() ? ErrorCode::shape_mismatch
                                                                    : ErrorCode::invalid_argument;
      fail(code, "{}: result {} is {}, but its buffer is {}", printable(function_), i,
           describe(detail::to_argument(result)), describe(detail::to_argument(buffers[i])));
    }
    results_[i] = buffers[i];
    all.push_back({Addresses(ArrayData::of(buffers[i])), i});
  }
  const std::span<Written> written = all.items();
  std::ranges::sort(written, {}, &Written::addresses);
  if (std::ranges::adjacent_find(written, &Addresses::overlap, &Written::addresses) !=
      written.end()) {
    fail(ErrorCode::invalid_argument, "{}: the buffers of two results overlap",
         printable(function_));
  }

  // The kernel cannot write where it reads.
  const auto avoid = [&](const ArrayData& input) {
    const Addresses read(input);
    auto next = std::ranges::partition_point(
        written, [&](const Written& buffer) { return buffer.addresses.end <= read.first; });
    for (; next != written.end() && next->addresses.overlap(read); ++next)
      results_[next->result] = {};
  };
  for (const detail::Argument& argument : call_.arguments) {
    if (argument.kind == detail::Argument::Kind::array) avoid(array_in(argument));
  }
  for (const auto& capture : executable_.captures()) avoid(ArrayData::of(capture->array()));
}

void Invocation::ask_allocator(const Allocator& allocator) {
  if (!allocator)
    fail(ErrorCode::invalid_argument, "{}: the allocator is empty", printable(function_));
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const Layout layout = layout_of(i);
    if (layout.bytes() == ByteCount{}) continue;
    const std::shared_ptr<void> memory = allocator(layout.bytes().value, executable_.device());
    if (!memory) {
      fail(ErrorCode::system, "{}: the allocator has no memory for result {}, of {}",
           printable(function_), i, format_size(layout.bytes()));
    }
    results_[i] = ArrayData::adopt(layout, memory.get(), std::shared_ptr<const void>(memory));
    if (std::bit_cast<std::uintptr_t>(memory.get()) % size_of(results_[i].dtype()) != 0) {
      fail(ErrorCode::invalid_argument, "{}: the allocator's memory is not aligned for {}",
           printable(function_), name_of(results_[i].dtype()));
    }
  }
}

std::span<const Array> Invocation::make_results(
    const std::function<Array(const Layout&)>& allocate) {
  for (std::size_t i = 0; i < results_.size(); ++i) {
    if (ArrayData::is_default_made(results_[i])) results_[i] = allocate(layout_of(i));
  }
  return results_;
}

void Invocation::fill_buffers(const std::function<void(const Array&, const Array&)>& copy) const {
  const detail::Delivery* const delivery = call_.destination.delivery;
  if (delivery == nullptr || !delivery->buffers) return;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const Array& buffer = (*delivery->buffers)[i];
    if (&ArrayData::of(buffer) != &ArrayData::of(results_[i])) copy(buffer, results_[i]);
  }
}

void Invocation::run_on_cpu(KernelHost& host) {
  SmallBuffer<void*> buffers(results_.size() + call_.arguments.size() +
                             executable_.captures().size() + executable_.scratch_slots());
  const auto allocate = [](const Layout& layout) {
    Array array;
    ArrayData::allocate(layout, array);
    return array;
  };
  for (const Array& result : make_results(allocate))
    buffers.push_back(ArrayData::of(result).elements());
  executable_.run_on_cpu(buffers, call_, lengths(), host);
  fill_buffers([](const Array& to, const Array& from) {
    const ByteView content = ArrayData::of(from).content();
    std::memcpy(ArrayData::of(to).elements(), content.data(), content.size());
  });
}

}  // namespace jitkeep
