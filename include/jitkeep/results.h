// Memory of the caller's that a function may write to.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include <jitkeep/array.h>
#include <jitkeep/export.h>

namespace jitkeep {

/// A buffer for a result of `Jitted::call_into`, or for a memref that an MLIR function writes to.
class JITKEEP_API Writable {
 public:
  /// Borrows a vector, span or the like, in row-major order.
  template <detail::Viewable Range>
    requires std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  Writable(Range&& values, const Shape& shape)
      : view_(Array::view(std::forward<Range>(values), shape)) {}

  /// A contiguous array on a GPU, such as one from `cuda::empty` or `cuda::view`.
  explicit Writable(Array on_gpu);

  const Array& view() const { return view_; }

 private:
  Array view_;
};

/// Gives the memory of one result of `Jitted::call_with`: `bytes` of it, aligned for any element,
/// on that GPU or else on the host. It is not asked for an empty result. The pointer is dropped
/// when the last array over it is, and jitkeep's work on it has finished.
using Allocator =
    std::function<std::shared_ptr<void>(std::size_t bytes, std::optional<int> device)>;

}  // namespace jitkeep
