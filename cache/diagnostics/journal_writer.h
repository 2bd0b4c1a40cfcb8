#pragma once

#include <optional>

#include "cache/diagnostics/journal.h"
#include "cache/memory/memory_tier.h"
#include "policies/ghost_table.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// Keeps a runtime's Journal, and knows which keys the runtime has had. It is a bounded, fixed cost
/// outside the budget, as it must outlast `clear` and serve under the smallest limit. Thread-safe.
class JournalWriter {
 public:
  struct NewEntry {
    Digest key;  ///< In the memory tier.
    ByteCount size;
  };

  explicit JournalWriter(MemoryTier& memory) : memory_(memory) {}

  /// Nothing if the key is new, as far as that is remembered.
  std::optional<Reason> why_absent(const Digest& key);

  void note_trace(std::string_view function);
  /// The next `add` of a compile ends it.
  void note_compile_start(std::string_view function);
  /// Gives the advice for its cause if this is the first such miss, the tenth, the hundredth...
  std::string add(Journal::Miss miss, FrontEnd front_end, std::span<const std::string> subjects,
                  const std::optional<NewEntry>& entry);
  void note_clear();

  /// Whether much has come back more than once. By then the journal knows the limits that would do.
  bool is_thrashing();

  Journal journal();
  Bytes sealed_journal();
  std::uint64_t compiles_in_flight();

 private:
  struct Amount {
    ByteCount bytes;
    std::uint64_t entries = 0;
  };

  Journal& own_journal() REQUIRES(mutex_);
  void count(const NewEntry& entry, const Journal::Miss& miss, FrontEnd front_end,
             const MemoryTier::Limits& limits) REQUIRES(mutex_);

  MemoryTier& memory_;
  Mutex mutex_;
  pid_t pid_ GUARDED_BY(mutex_) = 0;
  Journal journal_ GUARDED_BY(mutex_);
  GhostTable seen_
      GUARDED_BY(mutex_);  ///< A stamp is twice `clock_`, plus one if the key has come back.
  GhostTable::Stamp clock_ GUARDED_BY(mutex_) = 0;
  GhostTable::Stamp cleared_at_ GUARDED_BY(mutex_) = 0;
  Amount distinct_ GUARDED_BY(mutex_);
  Amount returned_ GUARDED_BY(mutex_);
  ByteCount returned_again_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
