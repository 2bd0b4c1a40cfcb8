#include "runtime/observe/observers.h"

#include "runtime/cpu/cpu_kernel.h"
#include "runtime/observe/perf_map.h"

namespace jitkeep {

Observers::Observers(const Settings& settings)
    : has_timeline_(!settings.timeline().empty()),
      has_perf_map_(settings.perf_map()),
      timeline_([&settings] {
        return std::make_unique<Timeline>(settings.timeline(), Log(settings.log_level()));
      }),
      perf_map_faults_(Log(settings.log_level())) {}

void Observers::notify(const Event& event, const CachedObject* object) {
  if (has_timeline_) timeline_.get().add(event);
  if (const auto* const kernel = has_perf_map_ ? dynamic_cast<const CpuKernel*>(object) : nullptr) {
    try {
      add_to_perf_map(kernel->code(), fmt::format("{}{}", event.function, event.signature));
    } catch (const Error& error) {
      perf_map_faults_.note(Fault::unusable, fmt::format("JITKEEP_PERF_MAP: {}", error.what()));
    }
  }
  callback_.call(event);
}

}  // namespace jitkeep
