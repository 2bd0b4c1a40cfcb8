#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "cache/disk/protocol.h"
#include "cache/disk/server/database/database.h"

namespace jitkeep::store {

using BytesByQuota = std::map<ByteCount, ByteCount>;
ByteCount sum_within(const BytesByQuota& table, ByteCount quota = ByteCount::unlimited());

/// How entries are laid out in the database; docs/formats.md lists the keys. All the records of
/// an entry, and the totals, change in one atomic write. Not thread-safe.
///
/// An entry may have a quota: the disk limit of the program that stored it. What is "within" a
/// quota are the entries with that one or a smaller one.
class Catalog {
 public:
  /// All entries are within it.
  static constexpr ByteCount kNoQuota = ByteCount::unlimited();

  struct Totals {
    static constexpr Format kFormat{.magic = "JKTO", .version = 1};
    std::uint64_t entries = 0;
    ByteCount bytes;
    static auto fields(auto& self) { return std::tie(self.entries, self.bytes); }
  };

  /// An entry in its stored form, whose size is known before it is added.
  struct Packed {
    EntryId id;
    Usage usage;
    std::vector<Database::Change> records;
  };

  struct Hits {
    std::uint64_t count = 0;
    Duration latest{};
  };

  /// An entry, or the ghost of one: a history alone.
  struct Sampled {
    EntryId id;
    History history;  ///< With its last use.
    bool stored = false;
  };

  Catalog(const std::filesystem::path& path, ByteCount disk_limit, Mode mode = Mode::read_write);

  static Packed pack(Put entry);
  /// For an entry whose artifact is a file.
  static Packed pack(const PutLarge& entry);

  /// See Database::rewrite.
  static bool rewrite_without(const std::unordered_set<EntryId>& ids,
                              const std::filesystem::path& path, ByteCount disk_limit);

  bool is_writable() const { return database_.is_writable(); }
  const Totals& totals() const { return totals_; }
  ByteCount bytes_within(ByteCount quota);
  std::optional<Bytes> artifact(const EntryId& id) const;
  bool expects_file(const EntryId& id) const;
  std::optional<std::string> ir(const EntryId& id) const;
  std::vector<EntrySummary> list(const std::optional<EntryId>& after, std::size_t most,
                                 const std::function<bool(const EntryId&)>& is_hidden) const;
  std::vector<ReadableKey> related(const Digest& request, std::string_view function) const;
  std::vector<std::string> values(const Digest& request, std::string_view field) const;

  /// Up to `most` entries in order of their IDs, from `start` on and round again, and the ghosts
  /// among them. If that is all, it corrects the totals, which a lost file can leave wrong.
  std::vector<Sampled> sample(const EntryId& start, std::size_t most, ByteCount quota = kNoQuota);

  /// The ID must be absent.
  void add(Packed entry, ByteCount quota);
  /// It leaves a ghost.
  void erase(const EntryId& id);
  void erase_ghosts(std::span<const EntryId> ids);
  void add_hits(const std::unordered_map<EntryId, Hits>& hits);

  /// After records were lost. Erases the entries that lack their artifact or their label, and makes
  /// again what the others lack.
  void reconcile(const std::function<ByteCount(const EntryId&)>& size_of_file);

  void flush() { database_.flush(); }

  /// Gives back the space of erased entries, a slice at a time, until `enough` says so.
  void reclaim(ByteCount on_disk, const std::function<bool()>& enough);

  /// One step of giving back all of it. `on_disk` is what the files take.
  Compact::Reply compact(std::uint32_t step, ByteCount on_disk);

 private:
  template <class Record>
  std::optional<Record> read(ByteView key) const;
  Totals count() const;
  std::optional<ByteCount> quota_of(const EntryId& id) const;
  std::vector<Sampled> sample_within(ByteCount quota, const EntryId& start, std::size_t most);
  Database::Change with_last_use(const EntryId& id, const Usage& usage) const;
  void scan_wrapping(char kind, const EntryId& start,
                     const std::function<bool(const EntryId&, ByteView)>& visit) const;
  void commit(std::vector<Database::Change> changes, Totals totals);

  Database database_;
  Totals totals_;
  /// Counted on first use. A stored count would go wrong when an older jitkeep erases entries.
  std::optional<BytesByQuota> bytes_by_quota_;
  unsigned next_slice_ = 0;
};

}  // namespace jitkeep::store
