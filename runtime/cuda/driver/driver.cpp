#include "runtime/cuda/driver/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include <jitkeep/device.h>

#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {
namespace gpu {
namespace {

constinit std::atomic<void*> opened_library = nullptr;
constinit std::atomic<bool> loaded = false;
constinit std::atomic<std::uint64_t> smallest_device = 0;

std::string describe(Status status) {
  const auto words = [&](const char* getter) {
    const char* text = nullptr;
    reinterpret_cast<Status (*)(Status, const char**)>(find_in_driver(opened_library, getter))(
        status, &text);
    return text != nullptr ? printable(text) : fmt::format("error {}", static_cast<int>(status));
  };
  return fmt::format("{} ({})", words("cuGetErrorString"), words("cuGetErrorName"));
}

std::size_t smallest_memory_of(const Driver& found) {
  int count = 0;
  found.device_count(&count);
  std::size_t smallest = 0;
  for (int device = 0; device < count; ++device) {
    std::size_t size = 0;
    found.device_memory(&size, device);
    smallest = device == 0 ? size : std::min(smallest, size);
  }
  return smallest;
}

Driver load() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    fail(ErrorCode::no_gpu, "there is no CUDA driver ({})", printable(dlerror()));
  }
  opened_library = library;
  const Driver found{library};
  if (const Status status = found.init.attempt(0); status != Status::success) {
    fail(ErrorCode::no_gpu, "the CUDA driver cannot start: {}", describe(status));
  }
  smallest_device = smallest_memory_of(found);
  loaded = true;
  return found;
}

}  // namespace

void fail_in_driver(const char* function, Status status) {
  fail(status == Status::out_of_memory ? ErrorCode::gpu_out_of_memory : ErrorCode::gpu_failed,
       "{} failed: {}", function, describe(status));
}

void* find_in_driver(void* library, const char* function) {
  void* const address = dlsym(library, function);
  if (address == nullptr) {
    fail(ErrorCode::no_gpu, "the CUDA driver has no {}; jitkeep needs one for CUDA 12 or later",
         function);
  }
  return address;
}

const Driver& driver() {
  static const Driver instance = load();
  return instance;
}

bool driver_is_loaded() { return loaded; }

bool can_load_during_capture() {
  int version = 0;
  driver().version(&version);
  return version >= 12030;
}

std::string architecture_of(int device) {
  int major = 0;
  int minor = 0;
  driver().device_attribute(&major, kComputeCapabilityMajor, device);
  driver().device_attribute(&minor, kComputeCapabilityMinor, device);
  return fmt::format("sm_{}{}", major, minor);
}

ByteCount smallest_memory() { return {smallest_device.load()}; }

}  // namespace gpu

int cuda::device_count() {
  int count = 0;
  return succeeds([&] { gpu::driver().device_count(&count); }) ? count : 0;
}

}  // namespace jitkeep
