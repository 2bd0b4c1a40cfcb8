#include "runtime/cpu/cpu_kernel.h"

#include <dlfcn.h>

#include <cstring>
#include <unordered_map>

#include "runtime/cpu/vector_math.h"
#include "runtime/mlir/hosted_call.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

/// A library is opened when a kernel first needs it, and stays open.
void* look_up(const std::string& symbol) {
  const std::optional<std::string_view> name = library_of_import(symbol);
  if (!name) fail(ErrorCode::corrupt_data, "it imports {}, which no kernel may", printable(symbol));
  if (name->empty()) return HostedCall::import(symbol);
  void* const library = dlopen(std::string(*name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
  if (address == nullptr) address = lane_by_lane(symbol);
  if (address == nullptr) fail(ErrorCode::system, "{} is missing, or has no {}", *name, symbol);
  return address;
}

void* address_of_import(const std::string& symbol) {
  static constinit Mutex mutex;
  static constinit NoDestructor<std::unordered_map<std::string, void*>> addresses;
  auto& known = addresses.get();
  if (const MutexLock lock(mutex); known.contains(symbol)) return known.at(symbol);
  // Not under our lock: a thread that holds the dynamic loader's may be calling a kernel.
  const NoForks no_forks;
  void* const address = look_up(symbol);
  const MutexLock lock(mutex);
  return known[symbol] = address;
}

void add_to_pointer(char* place, const void* base) {
  const auto pointer =
      read_raw<std::uintptr_t>({place, sizeof base}) + reinterpret_cast<std::uintptr_t>(base);
  std::memcpy(place, &pointer, sizeof pointer);
}

}  // namespace

std::shared_ptr<const CpuKernel> CpuKernel::load(const KernelImage& image, const Reserve& reserve,
                                                 CodeArena& arena) {
  const ByteCount size = pages_of(image) +
                         heap_cost(sizeof(CpuKernel) + sizeof(std::shared_ptr<CpuKernel>)) +
                         image.scratch.heap_bytes();
  return std::allocate_shared<CpuKernel>(SlabAllocator<CpuKernel>(), image, reserve(size), arena);
}

CpuKernel::CpuKernel(const KernelImage& image, Charge charge, CodeArena& arena)
    : CachedObject(std::move(charge)),
      code_(arena, {image.memory.size()}),
      entry_(reinterpret_cast<KernelEntry>(code_.data() + image.entry)),
      scratch_(image.scratch) {
  code_.fill([&](char* start) {
    image.memory.copy(start, image.memory.size());
    for (const auto& [offset, symbol] : image.pointers) {
      add_to_pointer(start + offset, symbol.empty() ? start : address_of_import(symbol));
    }
  });
}

}  // namespace jitkeep
