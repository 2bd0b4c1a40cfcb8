#include "runtime/cuda/cuda_binary.h"

#include <utility>

#include "runtime/cuda/device_tiers.h"
#include "runtime/cuda/driver/driver.h"
#include "runtime/cuda/source/lookup_index.h"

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

ByteCount heap_of_parts(const CudaBinary::OfSource& of_source) {
  ByteCount total = heap_of(of_source.parameters);
  if (of_source.lookups) total += heap_of(*of_source.lookups) + LookupIndex::kBytesPerList;
  for (const KernelParameters& parameters : of_source.parameters) {
    total += heap_of(parameters);
    for (const KernelParameter& parameter : parameters) total += heap_of(parameter.text);
  }
  return total;
}

}  // namespace

std::shared_ptr<const CudaBinary> CudaBinary::load(CudaImage image, const Digest& key,
                                                   const Reserve& reserve, DeviceTiers& devices,
                                                   OfSource of_source) {
  ByteCount size = heap_cost(sizeof(CudaBinary) + sizeof(std::shared_ptr<CudaBinary>)) +
                   heap_of_parts(image) + heap_of_parts(of_source);
  if (driver_is_loaded()) size += ByteCount{image.code.size()} + kDriverOverhead;
  return std::allocate_shared<CudaBinary>(SlabAllocator<CudaBinary>(), std::move(image), key,
                                          reserve(size), devices, std::move(of_source));
}

CudaBinary::CudaBinary(CudaImage image, const Digest& key, Charge charge, DeviceTiers& devices,
                       OfSource of_source)
    : CachedObject(std::move(charge)),
      image_(std::move(image)),
      key_(key),
      devices_(devices),
      of_source_(std::move(of_source)) {}

CudaBinary::~CudaBinary() { devices_.forget(key_); }

std::string_view CudaBinary::lookups() const {
  return of_source_.lookups ? *of_source_.lookups : std::string_view();
}

}  // namespace jitkeep::gpu
