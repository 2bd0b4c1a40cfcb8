#include "runtime/cuda/device_array.h"

#include <bit>
#include <utility>

#include "runtime/arrays/array_data.h"
#include "runtime/cuda/driver/submission.h"
#include "support/fail.h"
#include "support/text/units.h"

namespace jitkeep {
namespace gpu {
namespace {

using detail::ArrayData;

DeviceHeap::Block take_block(Context& context, ByteCount size) {
  if (const auto idle = context.heap.reuse(size)) return *idle;
  context.collect();
  if (const auto idle = context.heap.reuse(size)) return *idle;
  for (const bool last_try : {false, true}) {
    try {
      return context.heap.allocate(size);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::gpu_out_of_memory) throw;
      if (!last_try) context.release_everything_idle();
    }
  }
  fail(ErrorCode::gpu_out_of_memory, "GPU {} has no memory for an array of {}",
       context.identity.device, format_size(size));
}

void return_block(Context& context, const DeviceHeap::Block& block) {
  if (context.heap.give_back(block))
    if_alive(context, [&] { context.free_idle_blocks(context.heap.most_idle() - 128_MiB); });
}

/// It enters a context only if it must, as that might start a GPU that the program never uses.
int device_of(const void* pointer) {
  int device = 0;
  const auto ask = [&] {
    return driver().pointer_attribute.attempt(&device, kPointerDeviceOrdinal,
                                              reinterpret_cast<DeviceAddress>(pointer));
  };
  Status status = ask();
  if (status == Status::invalid_context) {
    const EnteredContext any(std::nullopt);
    status = ask();
  }
  if (status != Status::success) {
    fail(ErrorCode::invalid_argument,
         "cuda::view: the driver does not know the address; for host memory, use cuda::to_device");
  }
  return device;
}

}  // namespace

DeviceMemory::DeviceMemory(Context& context, ByteCount size)
    : context_(context.shared_from_this()) {
  if (size > ByteCount{}) block_ = take_block(context, size);
}

DeviceMemory::~DeviceMemory() {
  if (block_.size == ByteCount{}) return;
  if (!was_exported_) {
    return_block(*context_, block_);
    return;
  }
  const auto on_release = [context = context_, block = block_](const void* /*nothing*/) {
    return_block(*context, block);
  };
  context_->keep_exported({nullptr, on_release}, block_.size);
}

Array DeviceMemory::as_array(const Layout& layout, std::size_t offset) const {
  std::shared_ptr<const DeviceMemory> memory = shared_from_this();
  // Work that has finished lets go only when it is collected. A large block should not wait for
  // that.
  if (block_.size >= 16_MiB) {
    memory = {this, [held = memory](const DeviceMemory* /*itself*/) mutable {
                const std::shared_ptr<Context> context = std::exchange(held, nullptr)->context_;
                if_alive(*context, [&] { context->pending.collect(); });
              }};
  }
  return ArrayData::adopt(layout, std::bit_cast<void*>(address() + offset), std::move(memory));
}

void DeviceMemory::check_is_in(const Context& context) const {
  if (context_.get() == &context) return;
  fail(ErrorCode::invalid_argument, "an array on GPU {} {}", context_->identity.device,
       context_->is_retired() ? "was lost when its context was reset or destroyed"
                              : "belongs to another context; make that one current");
}

Array upload(const Array& array, Context& context) {
  const ArrayData& data = ArrayData::of(array);
  const Footprint extent(data);
  const auto memory = std::make_shared<const DeviceMemory>(context, extent.size);
  if (extent.size > ByteCount{}) {
    Stream stream = context.identity.own_stream;
    driver().copy_to_device(memory->address(),
                            static_cast<const char*>(data.elements()) - extent.before_first,
                            extent.size.value, stream);
    driver().synchronize_stream(stream);
  }
  return memory->as_array(Layout(data.type(), data.strides()).on(context.identity.device),
                          extent.before_first);
}

Array download(const Array& array) {
  const ArrayData& data = ArrayData::of(array);
  const EnteredContext context(data.device());
  if (data.device_memory() != nullptr) data.device_memory()->check_is_in(*context);
  Stream stream = cuda::current_stream();
  if (context->captures.graph_of(stream) != nullptr) {
    fail(ErrorCode::invalid_argument,
         "an array cannot be read back while its stream is being captured");
  }
  context->pending.wait(data.device_memory());  // Any work may write to borrowed memory.

  const Footprint extent(data);
  const TensorType flat{data.dtype(), {extent.size.value / size_of(data.dtype())}};
  Array copied;
  auto* const bytes = static_cast<char*>(
      ArrayData::allocate(Layout(data.is_contiguous() ? data.type() : flat), copied));
  if (extent.size > ByteCount{}) {
    driver().copy_to_host(bytes,
                          reinterpret_cast<DeviceAddress>(data.elements()) - extent.before_first,
                          extent.size.value, stream);
    driver().synchronize_stream(stream);
  }
  if (data.is_contiguous()) return copied;
  return ArrayData::borrow(Layout(data.type(), data.strides()), bytes + extent.before_first).copy();
}

Array duplicate(const Array& array) {
  const ArrayData& data = ArrayData::of(array);
  if (!data.is_contiguous()) return cuda::to_device(download(array), data.device());
  const EnteredContext context(data.device());
  const Layout layout = Layout(data.type()).on(data.device());
  Submission submission(*context, cuda::current_stream());
  const DeviceAddress from = submission.use(array);
  const std::shared_ptr<const DeviceMemory> memory = submission.allocate(layout.bytes());
  submission.copy(memory->address(), from, layout.bytes());
  return memory->as_array(layout);
}

}  // namespace gpu

Array cuda::to_device(const Array& array, std::optional<int> device) {
  const gpu::EnteredContext context(device);
  if (array.device() == context->identity.device && array.is_contiguous()) return array;
  const Array on_host = array.to_host();
  return gpu::upload(on_host.is_contiguous() ? on_host : on_host.copy(), *context);
}

Array cuda::empty(DType dtype, const Shape& shape, std::optional<int> device) {
  check_shape("cuda::empty", shape);
  const gpu::EnteredContext context(device);
  const Layout layout = Layout({dtype, shape}).on(context->identity.device);
  return std::make_shared<const gpu::DeviceMemory>(*context, layout.bytes())->as_array(layout);
}

Array detail::view_on_gpu(DType dtype, const void* first, const Shape& shape,
                          const std::optional<Strides>& strides) {
  check_shape("cuda::view", shape);
  const Strides steps = strides.value_or(contiguous_strides(shape));
  const bool is_empty = element_count(shape) == 0;
  if (steps.size() != shape.size() || (!is_empty && !reach(shape, steps))) {
    fail(ErrorCode::shape_mismatch, "cuda::view: shape {} cannot have strides {}", to_string(shape),
         to_string(steps));
  }
  const int device =
      is_empty ? gpu::EnteredContext(std::nullopt)->identity.device : gpu::device_of(first);
  return ArrayData::borrow(Layout({dtype, shape}, steps).on(device), first);
}

std::shared_ptr<const void> detail::export_from_gpu(const Array& array) {
  const ArrayData& data = ArrayData::of(array);
  auto held = std::make_shared<const Array>(array);
  if (const gpu::DeviceMemory* const memory = data.device_memory()) {
    memory->mark_as_exported();
    return held;
  }
  // It is borrowed, and its lender knows nothing of the new user.
  return {held.get(), [held, size = data.type().bytes(),
                       context = gpu::EnteredContext(data.device())->shared_from_this()](
                          const void* /*itself*/) { context->keep_exported(held, size); }};
}

void* detail::address_on_gpu(const Array& array, DType dtype) {
  const ArrayData& data = ArrayData::of(array);
  check_dtype("cuda::data", data, dtype);
  if (!data.device()) {
    fail(ErrorCode::invalid_argument, "cuda::data: the {} is on the host; use cuda::to_device",
         to_string(data.type()));
  }
  return data.elements();
}

}  // namespace jitkeep
