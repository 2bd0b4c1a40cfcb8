#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "cache/memory/signature.h"
#include "support/non_copyable.h"

namespace jitkeep {

/// All that a hit writes. Each thread has its own for each tier, on its own cache lines.
class alignas(64) Reader {
 public:
  /// The signature that the thread is using, which must not be freed.
  std::atomic<Signature*> hazard = nullptr;
  /// Set when the hazard held up a free: the thread should collect garbage when it lets go.
  std::atomic<bool> delays_free = false;
  /// Set by whichever of the thread and the tier goes first.
  std::atomic<bool> abandoned = false;

  /// For the owning thread, while the signature is its hazard. Returns whether the log is full.
  bool log_hit(Signature* signature) {
    hits_.store(hits_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    const std::uint32_t written = written_.load(std::memory_order_relaxed);
    const std::uint32_t pending = written - drained_.load(std::memory_order_acquire);
    if (pending == kLogSize) return true;
    if (pending > 0 && log_[(written - 1) % kLogSize] == signature) return false;
    log_[written % kLogSize] = signature;
    written_.store(written + 1, std::memory_order_release);
    return pending + 1 == kLogSize;
  }

  /// Under the tier's lock: visits the logged hits in order, and forgets them.
  void drain(auto&& visit) {
    const std::uint32_t written = written_.load(std::memory_order_acquire);
    std::uint32_t next = drained_.load(std::memory_order_relaxed);
    if (next == written) return;
    for (; next != written; ++next) visit(*log_[next % kLogSize]);
    drained_.store(written, std::memory_order_release);
  }

  std::uint64_t hits() const { return hits_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::uint32_t kLogSize = 128;

  std::atomic<std::uint64_t> hits_ = 0;
  std::atomic<std::uint32_t> written_ = 0;
  std::atomic<std::uint32_t> drained_ = 0;
  std::array<Signature*, kLogSize> log_{};
};

/// The readers of one tier. Members need the tier's lock unless they say otherwise.
class Readers : NonCopyable {
 public:
  Readers();
  ~Readers();

  /// The calling thread's reader, if it has one. Needs no lock.
  Reader* mine() const { return last_used.tier == id_ ? last_used.reader : look_up_mine(); }

  /// Makes the calling thread's reader.
  Reader& add();

  /// Visits every logged hit, and drops the readers of threads that have ended.
  void drain(auto&& visit) {
    std::erase_if(readers_, [&](const std::shared_ptr<Reader>& reader) {
      const bool ended = reader->abandoned.load();
      reader->drain(visit);
      if (ended) hits_of_ended_threads_ += reader->hits();
      return ended;
    });
  }

  const std::vector<std::shared_ptr<Reader>>& all() const { return readers_; }
  std::uint64_t hits() const;

 private:
  struct LastUsed {
    std::uint64_t tier;
    Reader* reader;
  };

  Reader* look_up_mine() const;
  static void on_thread_exit(void* thread_readers);

  static inline constinit thread_local LastUsed last_used{};

  std::uint64_t id_;  ///< Never reused, unlike an address.
  std::vector<std::shared_ptr<Reader>> readers_;
  std::uint64_t hits_of_ended_threads_ = 0;
};

}  // namespace jitkeep
