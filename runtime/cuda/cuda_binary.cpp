#include "runtime/cuda/cuda_binary.h"

#include <utility>

#include "runtime/cuda/device_tiers.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/lookup_index.h"

namespace jitkeep::gpu {
namespace {

/// A guess at the driver's records for one module, beside its copy of the code. It cannot be asked.
constexpr ByteCount kDriverOverhead = 16_KiB;

ByteCount heap_of(const auto& container) {
  return heap_cost(container.capacity() * sizeof container[0]);
}

ByteCount heap_of_parts(const CudaImage::Launch& launch) {
  ByteCount total = heap_of(launch.operands) + launch.blocks.heap_bytes();
  for (const CudaImage::Operand& operand : launch.operands) total += operand.offset.heap_bytes();
  return total;
}

ByteCount heap_of_parts(const Control<CudaImage::Operand>& control) {
  return control.count.heap_bytes() + control.flag.offset.heap_bytes();
}

ByteCount heap_of_parts(const CudaImage& image) {
  ByteCount total = heap_of(image.code) + heap_of(image.log) + heap_of(image.kernels) +
                    heap_of(image.lowered_names) + heap_of(image.program) +
                    image.scratch.heap_bytes();
  for (const auto& [symbol, name, sizes] : image.kernels)
    total += heap_of(symbol) + heap_of(name) + heap_of(sizes);
  for (const auto& [expression, symbol] : image.lowered_names)
    total += heap_of(expression) + heap_of(symbol);
  for (const CudaImage::Instruction& instruction : image.program) {
    total += std::visit([](const auto& part) { return heap_of_parts(part); }, instruction);
  }
  return total;
}

}  // namespace

std::shared_ptr<const CudaBinary> CudaBinary::load(ByteView sealed, const Digest& key,
                                                   MemoryTier& memory, DeviceTiers& devices,
                                                   std::shared_ptr<const std::string> lookups) {
  CudaImage image = open_cuda_image(sealed);
  ByteCount size =
      heap_cost(sizeof(CudaBinary) + sizeof(std::shared_ptr<CudaBinary>)) + heap_of_parts(image);
  if (lookups) size += heap_of(*lookups) + LookupIndex::kBytesPerList;
  if (driver_is_loaded()) size += ByteCount{image.code.size()} + kDriverOverhead;
  return std::allocate_shared<CudaBinary>(SlabAllocator<CudaBinary>(), std::move(image), key,
                                          memory.charge_entry(size), devices, std::move(lookups));
}

CudaBinary::CudaBinary(CudaImage image, const Digest& key, Charge charge, DeviceTiers& devices,
                       std::shared_ptr<const std::string> lookups)
    : Resident(std::move(charge)),
      image_(std::move(image)),
      key_(key),
      devices_(devices),
      lookups_(std::move(lookups)) {}

CudaBinary::~CudaBinary() { devices_.forget(key_); }

}  // namespace jitkeep::gpu
