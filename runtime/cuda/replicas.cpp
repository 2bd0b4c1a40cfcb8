#include "runtime/cuda/replicas.h"

#include "runtime/arrays/array_data.h"
#include "runtime/cuda/device_array.h"
#include "runtime/cuda/driver/context.h"

namespace jitkeep::gpu {

Array Replicas::in(Context& context, const Array& original) {
  const auto context_of = [](const Array& copy) -> const Context& {
    return detail::ArrayData::of(copy).device_memory()->context();
  };
  const MutexLock lock(mutex_);
  for (const Array& copy : copies_) {
    if (&context_of(copy) == &context) return copy;
  }
  std::erase_if(copies_, [&](const Array& copy) { return context_of(copy).is_retired(); });
  return copies_.emplace_back(upload(original, context));
}

}  // namespace jitkeep::gpu
