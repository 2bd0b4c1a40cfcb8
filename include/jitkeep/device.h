// Arrays on a GPU, and the stream that work on them goes to. docs/cuda.md has the rules.
//
// Nothing here needs CUDA's headers, and the driver is loaded when it is first needed. Without a
// driver or a GPU, all but `device_count` and the stream's functions throw ErrorCode::no_gpu.
#pragma once

#include <memory>
#include <optional>

#include <jitkeep/array.h>
#include <jitkeep/export.h>

struct CUstream_st;

namespace jitkeep {
namespace detail {

JITKEEP_API Array view_on_gpu(DType dtype, const void* first, const Shape& shape,
                              const std::optional<Strides>& strides);
JITKEEP_API void* address_on_gpu(const Array& array, DType dtype);

/// For another library, which may drop the result while its work on the array is still queued on
/// any stream. The memory is not reused before that work has finished.
JITKEEP_API std::shared_ptr<const void> export_from_gpu(const Array& array);

}  // namespace detail

namespace cuda {

/// Both CUstream and cudaStream_t. Null is the legacy default stream.
using Stream = CUstream_st*;

/// Zero if there is no driver.
JITKEEP_API int device_count();

/// While it lives, this thread's traced calls and launches go to `stream`, which must outlive it.
class JITKEEP_API StreamScope {
 public:
  explicit StreamScope(Stream stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  Stream outer_;
};

JITKEEP_API Stream current_stream();

// A device is CUDA's number for it. The default is that of the thread's current context, or else 0.

/// Waits for the stream's work, and throws if any of it failed. Each device has its own null
/// stream.
JITKEEP_API void synchronize(Stream stream = current_stream(),
                             std::optional<int> device = std::nullopt);

/// A contiguous array on the device, ready for any stream. One that is such already is not copied.
JITKEEP_API Array to_device(const Array& array, std::optional<int> device = std::nullopt);

/// Unwritten memory, for a kernel of yours to fill.
JITKEEP_API Array empty(DType dtype, const Shape& shape, std::optional<int> device = std::nullopt);

/// Borrows device or managed memory, which must outlive all work on the array.
template <Element T>
Array view(const T* first, const Shape& shape) {
  return detail::view_on_gpu(dtype_of<T>, first, shape, std::nullopt);
}
template <Element T>
Array view(const T* first, const Shape& shape, const Strides& strides) {
  return detail::view_on_gpu(dtype_of<T>, first, shape, strides);
}

/// The device address of element (0, 0, ...). Keep the array until your own work on it has
/// finished.
template <Element T>
T* data(const Array& array) {
  return static_cast<T*>(detail::address_on_gpu(array, dtype_of<T>));
}

/// While one lives, on any thread, jitkeep unloads no module and frees no device memory.
///
/// jitkeep does the same by itself during a graph capture that it can see: one on a blocking
/// stream or this thread's, or one that it has launched into. Use this around any other.
class JITKEEP_API DeferUnloads {
 public:
  DeferUnloads();
  DeferUnloads(const DeferUnloads&) = delete;
  DeferUnloads& operator=(const DeferUnloads&) = delete;
  ~DeferUnloads();
};

}  // namespace cuda
}  // namespace jitkeep
