#include "cache/memory/readers.h"

#include <pthread.h>

#include <cerrno>

#include "support/fail.h"

namespace jitkeep {
namespace {

struct Enrolment {
  std::uint64_t tier;
  std::shared_ptr<Reader> reader;
};
using Enrolments = std::vector<Enrolment>;

// Not an object with a destructor: the host's own thread-local and static destructors may call
// kernels after ours had run. A pthread key's destructor runs after all of those.
constinit thread_local Enrolments* enrolments_of_thread = nullptr;

std::uint64_t next_tier_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

pthread_key_t make_exit_key(void (*on_exit)(void*)) {
  pthread_key_t key{};
  errno = pthread_key_create(&key, on_exit);
  if (errno != 0) fail_errno("create a thread key");
  return key;
}

}  // namespace

Readers::Readers() : id_(next_tier_id()) {}

Readers::~Readers() {
  for (const auto& reader : readers_) reader->abandoned = true;
}

Reader* Readers::look_up_mine() const {
  if (enrolments_of_thread == nullptr) return nullptr;
  for (const auto& [tier, reader] : *enrolments_of_thread) {
    if (tier != id_) continue;
    last_used = {.tier = tier, .reader = reader.get()};
    return reader.get();
  }
  return nullptr;
}

Reader& Readers::enrol() {
  static const pthread_key_t exit_key = make_exit_key(&on_thread_exit);
  if (enrolments_of_thread == nullptr) {
    enrolments_of_thread = new Enrolments;
    pthread_setspecific(exit_key, enrolments_of_thread);
  }
  std::erase_if(*enrolments_of_thread,
                [](const Enrolment& enrolment) { return enrolment.reader->abandoned.load(); });
  const auto& reader = readers_.emplace_back(std::make_shared<Reader>());
  enrolments_of_thread->push_back({.tier = id_, .reader = reader});
  return *reader;
}

void Readers::on_thread_exit(void* enrolments) {
  const std::unique_ptr<Enrolments> owned(static_cast<Enrolments*>(enrolments));
  for (const Enrolment& enrolment : *owned) enrolment.reader->abandoned = true;
  enrolments_of_thread = nullptr;
  last_used = {};
}

std::uint64_t Readers::hits() const {
  std::uint64_t total = hits_of_ended_threads_;
  for (const auto& reader : readers_) total += reader->hits();
  return total;
}

}  // namespace jitkeep
