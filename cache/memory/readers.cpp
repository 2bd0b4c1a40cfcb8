#include "cache/memory/readers.h"

#include <pthread.h>

#include <cerrno>

#include "support/fail.h"

namespace jitkeep {
namespace {

struct ThreadReader {
  std::uint64_t tier;
  std::shared_ptr<Reader> reader;
};
using ThreadReaders = std::vector<ThreadReader>;

// Not an object with a destructor: the host's own thread-local and static destructors may call
// kernels after ours had run. A pthread key's destructor runs after all of those.
constinit thread_local ThreadReaders* readers_of_thread = nullptr;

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
  if (readers_of_thread == nullptr) return nullptr;
  for (const auto& [tier, reader] : *readers_of_thread) {
    if (tier != id_) continue;
    last_used = {.tier = tier, .reader = reader.get()};
    return reader.get();
  }
  return nullptr;
}

Reader& Readers::add() {
  static const pthread_key_t exit_key = make_exit_key(&on_thread_exit);
  if (readers_of_thread == nullptr) {
    readers_of_thread = new ThreadReaders;
    pthread_setspecific(exit_key, readers_of_thread);
  }
  std::erase_if(*readers_of_thread,
                [](const ThreadReader& mine) { return mine.reader->abandoned.load(); });
  const auto& reader = readers_.emplace_back(std::make_shared<Reader>());
  readers_of_thread->push_back({.tier = id_, .reader = reader});
  return *reader;
}

void Readers::on_thread_exit(void* thread_readers) {
  const std::unique_ptr<ThreadReaders> owned(static_cast<ThreadReaders*>(thread_readers));
  for (const ThreadReader& mine : *owned) mine.reader->abandoned = true;
  readers_of_thread = nullptr;
  last_used = {};
}

std::uint64_t Readers::hits() const {
  std::uint64_t total = hits_of_ended_threads_;
  for (const auto& reader : readers_) total += reader->hits();
  return total;
}

}  // namespace jitkeep
