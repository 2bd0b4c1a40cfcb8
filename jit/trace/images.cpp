// Convolution and pooling: a matmul or a reduction over a view of sliding windows.
#include <algorithm>
#include <array>

#include <jitkeep/nn.h>
#include <jitkeep/ops.h>

#include "jit/plan/fold.h"
#include "jit/trace/gradients/pullback.h"
#include "jit/trace/slicing.h"

namespace jitkeep {
namespace {

using RowsAndColumns = std::array<std::int64_t, 2>;

RowsAndColumns pair_from(const Operation& operation, std::string_view what, const Dims& given,
                         std::int64_t least) {
  const auto is_wrong = [&](std::int64_t x) { return x < least || x > kMaxElements; };
  if (given.empty() || given.size() > 2 || std::ranges::any_of(given, is_wrong)) {
    operation.fail(ErrorCode::invalid_argument,
                   "the {} is {}, but must be one or two numbers of at least {}", what,
                   to_string(given), least);
  }
  return {given.front(), given.back()};
}

/// Splits the axis in two: which window, and where in it.
Tensor slide(const Operation& operation, const Tensor& x, std::int64_t axis, std::int64_t size,
             std::int64_t stride) {
  const Extent& length = extents_of(x)[axis];
  operation.require_at_least(length, size, "a window of {} does not fit in {} {}", size, length,
                             axis == 1 ? "rows" : "columns");
  const Extent room = length - size;
  Slicing windows(extents_of(x));
  windows.narrow(axis, 0, stride == 1 ? room + 1 : room.quotient(stride) + 1, stride);
  windows.shape.insert(windows.shape.begin() + axis + 1, size);
  windows.axes_and_steps.insert(windows.axes_and_steps.begin() + 2 * (axis + 1), {axis, 1});
  return windows.of(operation, x, Op::windows);
}

/// [batch, rows of windows, a window's rows, columns of windows, a window's columns, channels]
Tensor windows_over(const Operation& operation, Tensor images, const RowsAndColumns& window,
                    const Sliding& sliding, const RowsAndColumns& usual_stride, Op combiner) {
  if (images.rank() != 4) {
    operation.fail(ErrorCode::shape_mismatch, "images must be [batch, height, width, channels]");
  }
  const auto stride =
      sliding.stride.empty() ? usual_stride : pair_from(operation, "stride", sliding.stride, 1);
  const auto padding =
      pair_from(operation, "padding", sliding.padding.empty() ? 0 : sliding.padding, 0);
  if (padding != RowsAndColumns()) {
    Extents padded = extents_of(images);
    Slicing inside(padded);
    for (const std::size_t side : {0, 1}) {
      inside.starts[1 + side] = padding.at(side);
      padded[1 + side] += 2 * padding.at(side);
    }
    images = inside.pad(operation, images, padded, neutral_element(combiner, images.dtype()));
  }
  return slide(operation, slide(operation, images, 1, window[0], stride[0]), 3, window[1],
               stride[1]);
}

Tensor pooled_windows(std::string_view name, const Tensor& images, const Dims& given,
                      const Sliding& sliding, Op combiner) {
  const Operation operation(name, {images});
  const RowsAndColumns window = pair_from(operation, "window", given, 1);
  if (!sliding.padding.empty() &&
      (sliding.padding.front() >= window[0] || sliding.padding.back() >= window[1])) {
    operation.fail(ErrorCode::invalid_argument,
                   "with padding {}, a window of {} could hold nothing else",
                   to_string(sliding.padding), to_string(given));
  }
  return windows_over(operation, images, window, sliding, window, combiner);
}

}  // namespace

// Windows overlap, but their parts of one stride's length do not.
Tensor pull_windows(const Pullback& p) {
  const std::vector<std::int64_t>& axes_and_steps = p.node.attributes;
  std::size_t axis = 0;
  while (axes_and_steps[2 * axis] != axes_and_steps[2 * axis + 2]) ++axis;
  const std::int64_t stride = axes_and_steps[2 * axis + 1];
  const std::int64_t size = extents_of(p.y)[axis + 1].fixed().value();

  Tensor total;
  for (std::int64_t start = 0; start < size; start += stride) {
    const Tensor part = Slicing(extents_of(p.g))
                            .narrow(axis + 1, start, std::min(stride, size - start))
                            .of(p.operation, p.g);
    Slicing place(p.node, extents_of(part));
    place.starts[axis] = start;
    const Tensor placed =
        place.pad(p.operation, part, extents_of(p.x), element_bytes(p.g.dtype(), 0));
    total = start == 0 ? placed : total + placed;
  }
  return total;
}

Tensor conv2d(const Tensor& images, const Tensor& filters, const Sliding& sliding) {
  const Operation operation("conv2d", {images, filters});
  const Extents& bank = extents_of(filters);
  if (bank.size() != 4 || bank[0].fixed() < 1 || bank[1].fixed() < 1) {
    operation.fail(ErrorCode::shape_mismatch,
                   "filters must be [height, width, channels, outputs], with a static height and "
                   "width above 0");
  }
  const Tensor windows = windows_over(operation, images, {*bank[0].fixed(), *bank[1].fixed()},
                                      sliding, {1, 1}, Op::add);
  const Extent& channels = extents_of(images)[3];
  operation.require_equal(channels, bank[2], "the images have {} channels, but the filters take {}",
                          channels, bank[2]);

  const Tensor patches = transpose(windows, {0, 1, 3, 2, 4, 5});
  const std::span<const Extent> shape = extents_of(patches);
  const Tensor product =
      matmul(operation.reshaped(patches, {product_of(shape.first(3)), product_of(shape.last(3))}),
             operation.reshaped(filters, {product_of(std::span(bank).first(3)), bank[3]}));
  return operation.reshaped(product, {shape[0], shape[1], shape[2], bank[3]});
}

Tensor max_pool(const Tensor& images, const Dims& window, const Sliding& sliding) {
  return max(pooled_windows("max_pool", images, window, sliding, Op::maximum), {2, 4});
}

Tensor avg_pool(const Tensor& images, const Dims& window, const Sliding& sliding) {
  return mean(pooled_windows("avg_pool", images, window, sliding, Op::add), {2, 4});
}

}  // namespace jitkeep
