#include "cache/diagnostics/output/observers.h"

#include "cache/diagnostics/output/perf_map.h"

namespace jitkeep {

Observers::Observers(const Settings& settings)
    : has_timeline_(!settings.timeline().empty()),
      has_perf_map_(settings.perf_map()),
      timeline_(
          [&settings] { return std::make_unique<Timeline>(settings.timeline(), settings.log()); }),
      perf_map_faults_(settings.log()) {}

void Observers::notify(const Event& event, const CachedObject* object) {
  if (has_timeline_) timeline_.get().add(event);
  if (has_perf_map_ && object != nullptr && !object->code().empty()) {
    try {
      add_to_perf_map(object->code(), fmt::format("{}{}", event.function, event.signature));
    } catch (const Error& error) {
      perf_map_faults_.note(Fault::unusable, fmt::format("JITKEEP_PERF_MAP: {}", error.what()));
    }
  }
  callback_.call(event);
}

}  // namespace jitkeep
