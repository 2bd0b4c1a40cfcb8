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

std::string describe(Status status) {
  const auto words = [&](const char* getter) {
    const char* text = nullptr;
    reinterpret_cast<Status (*)(Status, const char**)>(find_in_driver(opened_library, getter))(
        status, &text);
    return text != nullptr ? printable(text) : fmt::format("error {}", static_cast<int>(status));
  };
  return fmt::format("{} ({})", words("cuGetErrorString"), words("cuGetErrorName"));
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

std::string architecture_of(int device) {
  int major = 0;
  int minor = 0;
  driver().device_attribute(&major, kComputeCapabilityMajor, device);
  driver().device_attribute(&minor, kComputeCapabilityMinor, device);
  return fmt::format("sm_{}{}", major, minor);
}

ByteCount smallest_memory() {
  ByteCount smallest;
  for (int device = cuda::device_count(); device-- > 0;) {
    std::size_t size = 0;
    driver().device_memory(&size, device);
    smallest = smallest == ByteCount{} ? ByteCount{size} : std::min(smallest, ByteCount{size});
  }
  return smallest;
}

}  // namespace gpu

int cuda::device_count() {
  int count = 0;
  return succeeds([&] { gpu::driver().device_count(&count); }) ? count : 0;
}

}  // namespace jitkeep
