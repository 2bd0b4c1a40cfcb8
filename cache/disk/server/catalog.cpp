#include "cache/disk/server/catalog.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "support/fail.h"
#include "support/process/channel.h"

namespace jitkeep::store {
namespace {

// The first byte of a key.
constexpr char kArtifact = 'a';
constexpr char kHistory = 'h';
constexpr char kIr = 'i';
constexpr char kLabel = 'l';
constexpr char kByName = 'n';
constexpr char kQuota = 'q';
constexpr char kUsage = 'u';
constexpr ByteView kTotalsKey = "t";

constexpr Format kIrFormat{.magic = "JKIR", .version = 1};
constexpr std::size_t kRelatedKeys = 32;
constexpr std::size_t kUsesRemembered = 8;
/// A smaller database is compacted in one go.
constexpr ByteCount kSlicedFrom = 16_MiB;

// Digests spread keys evenly, so slices are alike.
constexpr std::array kKinds{kArtifact, kHistory, kIr, kLabel, kByName, kQuota, kUsage};
constexpr unsigned kSlicesPerKind = 16;
constexpr unsigned kSlices = kKinds.size() * kSlicesPerKind;

/// Like a history, it outlives its entry.
struct QuotaRecord {
  static constexpr Format kFormat{.magic = "JKQU", .version = 1};
  ByteCount quota;
  static auto fields(auto& self) { return std::tie(self.quota); }
};

Bytes start_of_slice(unsigned slice) {
  if (slice == kSlices) return "\xFF";
  return {kKinds.at(slice / kSlicesPerKind),
          static_cast<char>(slice % kSlicesPerKind * (256 / kSlicesPerKind))};
}

Bytes key_of(char kind, const auto& rest) { return kind + encode(rest); }

EntryId id_in(ByteView key) {
  return decode<EntryId>(key.substr(key.size() - std::min(key.size(), sizeof(EntryId))));
}

/// Sorts a function's entries newest first.
Bytes name_key(const Label& label) {
  Bytes key = key_of(kByName, digest_of(label.key.function));
  const std::uint64_t age = ~static_cast<std::uint64_t>(label.created.count());
  for (unsigned shift = 64; shift > 0; shift -= 8) key += static_cast<char>(age >> (shift - 8));
  return key + encode(label.key.id);
}

Bytes compress(ByteView text) {
  Bytes packed(ZSTD_compressBound(text.size()), '\0');
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) fail(ErrorCode::system, "zstd: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

Bytes decompress(ByteView packed) {
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  Bytes text(size <= Channel::kMaxMessage.value ? size : 0, '\0');
  if (ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size()) != size) {
    fail(ErrorCode::corrupt_data, "malformed zstd data");
  }
  return text;
}

/// `size` is what it takes beyond its records.
Catalog::Packed pack_records(const Label& label, ByteView ir, std::optional<Bytes> artifact,
                             ByteCount size) {
  const EntryId& id = label.key.id;
  Catalog::Packed packed{
      .id = id,
      .usage = {.size = {}, .compile_time = label.compile_time, .last_used = label.created},
      .records = {{key_of(kIr, id), seal(kIrFormat, compress(ir))},
                  {key_of(kLabel, id), seal_record(label)},
                  {name_key(label), Bytes()}}};
  if (artifact) packed.records.push_back({key_of(kArtifact, id), std::move(artifact)});
  const Bytes usage_key = key_of(kUsage, id);
  size += ByteCount{usage_key.size() + seal_record(packed.usage).size()};
  for (const auto& [key, value] : packed.records) size += ByteCount{key.size() + value->size()};
  packed.usage.size = size;
  packed.records.push_back({usage_key, seal_record(packed.usage)});
  return packed;
}

std::vector<Database::Change> erasure_of(const EntryId& id, const std::optional<Label>& label) {
  std::vector<Database::Change> changes;
  if (label) changes.push_back({name_key(*label), {}});
  for (const char kind : {kArtifact, kIr, kLabel, kUsage})
    changes.push_back({key_of(kind, id), {}});
  return changes;
}

/// The artifact is left to its reader.
bool is_readable(char kind, ByteView record) {
  return succeeds([&] {
    if (kind == kHistory) unseal_record<History>(record);
    if (kind == kIr) unseal(kIrFormat, record);
    if (kind == kLabel) unseal_record<Label>(record);
    if (kind == kQuota) unseal_record<QuotaRecord>(record);
    if (kind == kUsage) unseal_record<Usage>(record);
  });
}

}  // namespace

Catalog::Catalog(const std::filesystem::path& path, ByteCount disk_limit, Mode mode)
    : database_(path, disk_limit, mode) {
  const auto stored = read<Totals>(kTotalsKey);
  totals_ = stored ? *stored : count();
}

Catalog::Packed Catalog::pack(Put entry) {
  return pack_records(entry.label, entry.ir, std::move(entry.artifact), {});
}

Catalog::Packed Catalog::pack(const PutLarge& entry) {
  return pack_records(entry.label, entry.ir, std::nullopt, entry.artifact_size);
}

bool Catalog::rewrite_without(const std::unordered_set<EntryId>& ids,
                              const std::filesystem::path& path, ByteCount disk_limit) {
  return Database::rewrite(path, disk_limit, [&](ByteView key) {
    return key.size() > sizeof(EntryId) && !ids.contains(id_in(key));
  });
}

ByteCount Catalog::bytes_within(ByteCount quota) {
  if (quota == kNoQuota) return totals_.bytes;
  if (!bytes_by_quota_) {
    BytesByQuota counted;
    database_.scan({&kQuota, 1}, {}, [&](ByteView key, ByteView record) {
      if (const auto usage = read<Usage>(key_of(kUsage, id_in(key))))
        counted[unseal_record<QuotaRecord>(record).quota] += usage->size;
      return true;
    });
    bytes_by_quota_ = std::move(counted);
  }
  return sum_within(*bytes_by_quota_, quota);
}

ByteCount sum_within(const BytesByQuota& table, ByteCount quota) {
  ByteCount within;
  for (const auto& [theirs, bytes] : table) {
    if (theirs <= quota) within += bytes;
  }
  return within;
}

bool Catalog::expects_file(const EntryId& id) const {
  return database_.get(key_of(kUsage, id)) && !artifact(id);
}

std::optional<Bytes> Catalog::artifact(const EntryId& id) const {
  return database_.get(key_of(kArtifact, id));
}

std::optional<std::string> Catalog::ir(const EntryId& id) const {
  const std::optional<Bytes> sealed = database_.get(key_of(kIr, id));
  return sealed ? std::optional(decompress(unseal(kIrFormat, *sealed))) : std::nullopt;
}

std::vector<EntrySummary> Catalog::list(
    const std::optional<EntryId>& after, std::size_t most,
    const std::function<bool(const EntryId&)>& is_hidden) const {
  std::vector<EntrySummary> page;
  const Bytes from = after ? key_of(kLabel, *after) + '\0' : Bytes();
  database_.scan({&kLabel, 1}, from, [&](ByteView key, ByteView value) {
    if (is_hidden(id_in(key))) return true;
    page.push_back({.label = unseal_record<Label>(value),
                    .usage = read<Usage>(key_of(kUsage, id_in(key))).value_or(Usage())});
    return page.size() < most;
  });
  return page;
}

std::vector<ReadableKey> Catalog::related(const Digest& request, std::string_view function) const {
  std::vector<ReadableKey> keys;
  const auto take = [&](ByteView key, ByteView /*value*/) {
    if (keys.size() == kRelatedKeys) return false;
    const EntryId id = id_in(key);
    if (std::ranges::count(keys, id, &ReadableKey::id) > 0) return true;
    if (auto label = read<Label>(key_of(kLabel, id))) keys.push_back(std::move(label->key));
    return true;
  };
  database_.scan(key_of(kUsage, request), {}, take);
  database_.scan(key_of(kByName, digest_of(function)), {}, take);
  return keys;
}

std::vector<std::string> Catalog::values(const Digest& request, std::string_view field) const {
  std::map<std::string, Duration> newest;
  database_.scan(key_of(kLabel, request), {}, [&](ByteView /*key*/, ByteView record) {
    const auto label = unseal_record<Label>(record);
    if (const auto value = find_field(label.key.variant, field)) {
      Duration& created = newest[std::string(*value)];
      created = std::max(created, label.created);
    }
    return true;
  });
  const auto keys = std::views::keys(newest);
  std::vector<std::string> values(keys.begin(), keys.end());
  std::ranges::sort(values, std::greater(), [&](const auto& value) { return newest.at(value); });
  return values;
}

std::vector<Catalog::Sampled> Catalog::sample(const EntryId& start, std::size_t most,
                                              ByteCount quota) {
  if (quota != kNoQuota) return sample_within(quota, start, most);
  const auto in_turn = [&](const EntryId& id) { return std::pair(id < start, id); };
  std::vector<Sampled> found;
  ByteCount bytes;
  scan_wrapping(kUsage, start, [&](const EntryId& id, ByteView record) {
    const auto usage = unseal_record<Usage>(record);
    found.push_back({id, {usage.size, usage.compile_time, {usage.last_used}}, /*stored=*/true});
    bytes += usage.size;
    return found.size() < most;
  });
  const std::size_t entries = found.size();
  const bool is_all = entries < most;
  if (is_all) totals_ = {.entries = entries, .bytes = bytes};  // The next commit stores them.

  std::size_t next = 0;
  scan_wrapping(kHistory, start, [&](const EntryId& id, ByteView record) {
    while (next < entries && in_turn(found[next].id) < in_turn(id)) ++next;
    if (next == entries && !is_all) return false;
    auto history = unseal_record<History>(record);
    if (next < entries && found[next].id == id) {
      std::vector<Duration>& uses = found[next].history.uses;
      uses.insert(uses.begin(), history.uses.begin(), history.uses.end());
    } else {
      found.push_back({id, std::move(history)});
    }
    return true;
  });
  return found;
}

std::vector<Catalog::Sampled> Catalog::sample_within(ByteCount quota, const EntryId& start,
                                                     std::size_t most) {
  std::vector<Sampled> found;
  std::size_t entries = 0;
  scan_wrapping(kQuota, start, [&](const EntryId& id, ByteView record) {
    if (unseal_record<QuotaRecord>(record).quota > quota) return true;
    Sampled& sampled =
        found.emplace_back(id, read<History>(key_of(kHistory, id)).value_or(History()));
    if (const auto usage = read<Usage>(key_of(kUsage, id))) {
      sampled.history.size = usage->size;
      sampled.history.compile_time = usage->compile_time;
      sampled.history.uses.push_back(usage->last_used);
      sampled.stored = true;
      ++entries;
    }
    return entries < most;
  });
  if (entries == 0) bytes_by_quota_.reset();
  return found;
}

void Catalog::add(Packed entry, ByteCount quota) {
  if (quota != kNoQuota) {
    entry.records.push_back({key_of(kQuota, entry.id), seal_record(QuotaRecord{quota})});
  } else if (quota_of(entry.id)) {
    entry.records.push_back({key_of(kQuota, entry.id), {}});
  }
  commit(std::move(entry.records),
         {.entries = totals_.entries + 1, .bytes = totals_.bytes + entry.usage.size});
  if (bytes_by_quota_) (*bytes_by_quota_)[quota] += entry.usage.size;
}

void Catalog::erase(const EntryId& id) {
  const auto usage = read<Usage>(key_of(kUsage, id));
  if (!usage) return;
  std::vector<Database::Change> changes = erasure_of(id, read<Label>(key_of(kLabel, id)));
  changes.push_back(with_last_use(id, *usage));
  commit(std::move(changes),
         {.entries = totals_.entries - 1, .bytes = totals_.bytes - usage->size});
  if (bytes_by_quota_) (*bytes_by_quota_)[quota_of(id).value_or(kNoQuota)] -= usage->size;
}

void Catalog::erase_ghosts(std::span<const EntryId> ids) {
  std::vector<Database::Change> changes;
  for (const EntryId& id : ids) {
    changes.push_back({key_of(kHistory, id), {}});
    if (quota_of(id)) changes.push_back({key_of(kQuota, id), {}});
  }
  database_.write(changes);
}

void Catalog::add_hits(const std::unordered_map<EntryId, Hits>& hits) {
  std::vector<Database::Change> changes;
  for (const auto& [id, recent] : hits) {
    auto usage = read<Usage>(key_of(kUsage, id));
    if (!usage) continue;
    changes.push_back(with_last_use(id, *usage));
    usage->hits += recent.count;
    usage->last_used = recent.latest;
    changes.push_back({key_of(kUsage, id), seal_record(*usage)});
  }
  database_.write(changes);
}

void Catalog::reconcile(const std::function<ByteCount(const EntryId&)>& size_of_file) {
  const auto has_label = [this](const EntryId& id) {
    return is_readable(kLabel, database_.get(key_of(kLabel, id)).value_or(""));
  };
  // A scan sees the database as it was when it began.
  for (const char kind : kKinds) {
    database_.scan({&kind, 1}, {}, [&](ByteView key, ByteView record) {
      const bool is_kept = key.size() > sizeof(EntryId) && is_readable(kind, record) &&
                           (kind == kHistory || kind == kQuota || has_label(id_in(key)));
      if (!is_kept) database_.write({{Bytes(key), {}}});
      return true;
    });
  }
  database_.scan({&kLabel, 1}, {}, [&](ByteView /*key*/, ByteView record) {
    const auto label = unseal_record<Label>(record);
    const EntryId& id = label.key.id;
    const std::optional<Bytes> inside = artifact(id);
    const ByteCount size = inside ? ByteCount{inside->size()} : size_of_file(id);
    if (size == ByteCount{}) {
      database_.write(erasure_of(id, label));
    } else if (!database_.get(key_of(kUsage, id))) {
      database_.write(pack_records(label, ir(id).value_or(""), std::nullopt, size).records);
    }
    return true;
  });
  bytes_by_quota_.reset();
  commit({}, count());
}

void Catalog::reclaim(ByteCount on_disk, const std::function<bool()>& enough) {
  database_.flush();
  if (on_disk < kSlicedFrom) {
    if (!enough()) database_.compact("", "\xFF");
    return;
  }
  // The slice that was visited longest ago holds the most garbage.
  for (unsigned visited = 0; visited < kSlices && !enough(); ++visited) {
    database_.compact(start_of_slice(next_slice_), start_of_slice(next_slice_ + 1));
    next_slice_ = (next_slice_ + 1) % kSlices;
  }
}

Compact::Reply Catalog::compact(std::uint32_t step, ByteCount on_disk) {
  if (step >= kSlices) return std::nullopt;
  database_.flush();
  const bool is_last = on_disk < kSlicedFrom || step + 1 == kSlices;
  database_.compact(on_disk < kSlicedFrom ? "" : start_of_slice(step),
                    start_of_slice(is_last ? kSlices : step + 1));
  return is_last ? std::nullopt : std::optional(step + 1);
}

template <class Record>
std::optional<Record> Catalog::read(ByteView key) const {
  const std::optional<Bytes> sealed = database_.get(key);
  return sealed ? std::optional(unseal_record<Record>(*sealed)) : std::nullopt;
}

Catalog::Totals Catalog::count() const {
  Totals totals;
  database_.scan({&kUsage, 1}, {}, [&](ByteView /*key*/, ByteView record) {
    ++totals.entries;
    totals.bytes += unseal_record<Usage>(record).size;
    return true;
  });
  return totals;
}

std::optional<ByteCount> Catalog::quota_of(const EntryId& id) const {
  const auto record = read<QuotaRecord>(key_of(kQuota, id));
  return record ? std::optional(record->quota) : std::nullopt;
}

Database::Change Catalog::with_last_use(const EntryId& id, const Usage& usage) const {
  const Bytes key = key_of(kHistory, id);
  std::vector<Duration> uses = read<History>(key).value_or(History()).uses;
  if (uses.size() >= kUsesRemembered) uses.erase(uses.begin());
  uses.push_back(usage.last_used);
  return {key, seal_record(History{usage.size, usage.compile_time, std::move(uses)})};
}

void Catalog::scan_wrapping(char kind, const EntryId& start,
                            const std::function<bool(const EntryId&, ByteView)>& visit) const {
  bool going = true;
  database_.scan({&kind, 1}, key_of(kind, start),
                 [&](ByteView key, ByteView value) { return going = visit(id_in(key), value); });
  if (!going) return;
  database_.scan({&kind, 1}, {}, [&](ByteView key, ByteView value) {
    return id_in(key) < start && visit(id_in(key), value);
  });
}

void Catalog::commit(std::vector<Database::Change> changes, Totals totals) {
  changes.push_back({Bytes(kTotalsKey), seal_record(totals)});
  database_.write(changes);
  totals_ = totals;
}

}  // namespace jitkeep::store
