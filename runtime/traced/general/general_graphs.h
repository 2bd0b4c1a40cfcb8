#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "cache/listener.h"
#include "runtime/traced/general/general_graph.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// The latest general graph for each function and outline. They have a share of the memory limit,
/// and the least recently used go first. Thread-safe.
class GeneralGraphs final : public CacheListener {
 public:
  using Pointer = std::shared_ptr<const GeneralGraph>;
  /// Functions go by name, so that fresh closures count as one.
  using Key = std::pair<std::string, Digest>;

  explicit GeneralGraphs(MemoryTier& memory) : memory_(memory) {}

  /// Null if there is none.
  Pointer find(const Key& key);
  /// Keeps `next` if the key still has `expected`. Gives what it has afterwards.
  Pointer exchange(const Key& key, const Pointer& expected, Pointer next);

  void clear(const std::string& function);
  void configure(const Config& /*changes*/) override { shrink(room()); }
  void trim() override { shrink({}); }

 private:
  struct Record : ListHook<ByAge> {
    const Key* key = nullptr;
    Pointer graph;
  };

  ByteCount room() const;
  void shrink(ByteCount room);
  void erase(Record& record) REQUIRES(mutex_);

  MemoryTier& memory_;
  Mutex mutex_;
  std::map<Key, Record> records_ GUARDED_BY(mutex_);
  IntrusiveList<Record, ByAge> by_age_ GUARDED_BY(mutex_);
  ByteCount bytes_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
