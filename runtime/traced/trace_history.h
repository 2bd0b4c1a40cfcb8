// What a function traced to, kept beyond the eviction of its signature.
//
// A body may read variables that change, so tracing it again could give another answer, at a moment
// that only memory pressure decides. So the first traces are kept in full, and are not made again.
// Of the others, the latest leave a fingerprint, by which a trace that differs is refused. Each
// kind has its share of the memory limit.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cache/listener.h"
#include "cache/memory/memory_tier.h"
#include "runtime/traced/capture_pool.h"
#include "runtime/traced/traced_call.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// Thread-safe.
class TraceHistory final : public CacheListener {
  struct Record;

 public:
  /// One function's records. Guarded by the history's lock.
  using Records = IntrusiveList<Record, ByOwner>;

  struct Recalled {
    TracedCall traced;  ///< Its captures are the next member.
    Captures captures;
  };

  explicit TraceHistory(MemoryTier& memory) : memory_(memory) {}

  std::optional<Recalled> recall(const SignatureKey& signature);

  /// Whether the signature is known to have traced to something else.
  bool contradicts(const SignatureKey& signature, const TracedCall& traced,
                   const Captures& captures);

  void record(Records& function, const SignatureKey& signature, const TracedCall& traced,
              const Captures& captures);

  void configure(const Config& /*changes*/) override { fit(); }
  /// Keeps the fingerprints, so unlike `clear` it lets no answer change.
  void trim() override;
  void clear();
  void clear(Records& function);

 private:
  /// A TracedCall, compact and in slabs.
  struct FullTrace {
    SlabVector<char> encoded_graph;
    Captures captures;
    std::optional<int> device;
    SlabVector<std::size_t> result_sizes;
    std::shared_ptr<const DynamicForm> dynamic;
    detail::SignatureData data;
    Charge charge;
    ByteCount size;  ///< With the captures that it was first to keep, which have their own charge.

    // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form below is its partner.
    static void* operator new(std::size_t bytes) { return slab_allocate(bytes); }
    static void operator delete(void* block, std::size_t bytes) { slab_free(block, bytes); }
  };

  struct Record : ListHook<ByAge>, ListHook<ByOwner> {
    const Digest* signature = nullptr;
    std::uint64_t fingerprint = 0;
    Charge charge;
    std::unique_ptr<FullTrace> full;
  };

  /// Their destructors may call the GPU's driver, so they go after the lock.
  using Dropped = std::vector<std::unique_ptr<FullTrace>>;

  void fit();
  ByteCount room_for_full_traces() const;
  std::unique_ptr<FullTrace> make_full_trace(const Records& function, const TracedCall& traced,
                                             const Captures& captures);
  void shrink(ByteCount for_full_traces, ByteCount for_records);

  void drop_full_trace(Record& record, Dropped& dropped) REQUIRES(mutex_);
  void erase(Record& record, Dropped& dropped) REQUIRES(mutex_);

  MemoryTier& memory_;
  Mutex mutex_;
  SlabMap<Digest, Record> records_ GUARDED_BY(mutex_);
  IntrusiveList<Record, ByAge> full_traces_ GUARDED_BY(mutex_);
  IntrusiveList<Record, ByAge> fingerprints_ GUARDED_BY(mutex_);  ///< Least recently traced first.
  ByteCount full_trace_bytes_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
