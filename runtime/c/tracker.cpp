// Values that the caller keeps, as entries of the memory tier.
#include <deque>
#include <utility>

#include "cache/opaque_recipe.h"
#include "runtime/c/boundary.h"
#include "runtime/describe.h"
#include "runtime/signature_owner.h"
#include "support/encoding/codec.h"

namespace jitkeep::c {

/// It outlives its tracker if an entry does. Thread-safe.
class EvictedNumbers {  // NOLINT(misc-use-internal-linkage)
 public:
  EvictedNumbers(void (*notify)(void*), void* context) : notify_(notify), context_(context) {}

  void add(std::uint64_t number) {
    const MutexLock lock(mutex_);
    numbers_.push_back(number);
    if (notify_ != nullptr) notify_(context_);
  }

  bool take(std::uint64_t& number) {
    const MutexLock lock(mutex_);
    if (numbers_.empty()) return false;
    number = numbers_.front();
    numbers_.pop_front();
    return true;
  }

  void stop_notifying() {
    const MutexLock lock(mutex_);
    notify_ = nullptr;
  }

 private:
  Mutex mutex_;
  std::deque<std::uint64_t> numbers_ GUARDED_BY(mutex_);
  void (*notify_)(void*) GUARDED_BY(mutex_);
  void* context_;
};

}  // namespace jitkeep::c

struct jitkeep_tracker {  // NOLINT(readability-identifier-naming)
  jitkeep::SignatureOwner owner;
  std::shared_ptr<jitkeep::c::EvictedNumbers> evicted;
};

namespace jitkeep::c {
namespace {

Digest entry_key_of(const jitkeep_tracker* tracker, std::uint64_t key) {
  return digest_of(encode(required(tracker, "tracker")->owner.id(), key));
}

void track(jitkeep_tracker& tracker, const jitkeep_tracked& value) {
  const auto note_eviction = [evicted = tracker.evicted, number = value.number](void* /*none*/) {
    evicted->add(number);
  };
  const std::string description =
      without_value({detail::Argument::Kind::unsigned_integer, value.key, nullptr});
  const detail::ObjectRecipe given{
      .key = {.content = {{"tracker", tracker.owner.name()}, {"key", encode(value.key)}},
              .function = tracker.owner.name(),
              .signature = "(" + description + ")",
              .request = {{"key", description}}},
      .build = [&] {
        return detail::ObjectRecipe::Value{
            {nullptr, note_eviction}, value.bytes, Duration(value.build_ns)};
      }};
  TieredCache& cache = tracker.owner.cache();
  OpaqueRecipe recipe(given, cache.settings().salt(), {.needs_slot = false});
  recipe.flight = recipe.key_in_memory = entry_key_of(&tracker, value.key);
  cache.memory().erase(recipe.key_in_memory);
  // An earlier value that another thread still holds may stand in its place.
  if (cache.obtain(recipe, tracker.owner.index()).origin != Origin::compiled)
    note_eviction(nullptr);
}

}  // namespace

extern "C" {

JITKEEP_API jitkeep_status jitkeep_tracker_create(const char* name, void (*notify)(void* context),
                                                  void* context, jitkeep_tracker** tracker) {
  return create(tracker, [&] {
    return jitkeep_tracker{{required(name, "name"), nullptr},
                           std::make_shared<EvictedNumbers>(notify, context)};
  });
}

JITKEEP_API jitkeep_status jitkeep_tracker_add(jitkeep_tracker* tracker,
                                               const jitkeep_tracked* value) {
  return guarded([&] { track(*required(tracker, "tracker"), sized(value, "value")); });
}

JITKEEP_API jitkeep_status jitkeep_tracker_touch(jitkeep_tracker* tracker, uint64_t key) {
  return guarded([&] {
    const Digest entry = entry_key_of(tracker, key);
    tracker->owner.cache().touch(entry);
  });
}

JITKEEP_API jitkeep_status jitkeep_tracker_remove(jitkeep_tracker* tracker, uint64_t key) {
  return guarded([&] {
    const Digest entry = entry_key_of(tracker, key);
    tracker->owner.cache().memory().erase(entry);
  });
}

JITKEEP_API int jitkeep_tracker_take_evicted(jitkeep_tracker* tracker, uint64_t* number) {
  return tracker != nullptr && number != nullptr && tracker->evicted->take(*number) ? 1 : 0;
}

JITKEEP_API void jitkeep_tracker_release(jitkeep_tracker* tracker) {
  if (tracker == nullptr) return;
  tracker->evicted->stop_notifying();
  guarded([&] { tracker->owner.clear(); });
  delete tracker;
}

}  // extern "C"
}  // namespace jitkeep::c
