#include "cache/disk/server/bounded_store.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "cache/disk/directory.h"
#include "support/fail.h"
#include "support/files/file.h"

namespace jitkeep::store {
namespace {

constexpr ByteCount kSmallestLimit = 128_KiB;
constexpr std::size_t kPageSize = 1000;
/// A hit rewrites an entry's usage and history.
constexpr ByteCount kWrittenForHit{256};
constexpr std::size_t kHitsSavedAtOnce = 64;
constexpr std::size_t kMostUnsavedHits = 65'536;

}  // namespace

template <class Action>
auto BoundedStore::with_catalog(Need need, Action action) {
  using Result = std::invoke_result_t<Action, Catalog&>;
  const MutexLock lock(mutex_);
  try {
    // NOLINTNEXTLINE(misc-const-correctness): some actions write.
    Catalog* const catalog = storage_.open(need, plan_.limit());
    return catalog != nullptr ? action(*catalog) : Result();
  } catch (const Error& error) {
    reset();
    storage_.recover_from(error, plan_.limit());
  }
}

// Damage is left for a request to find, as its repair must be reported.
template <class Action>
bool BoundedStore::try_maintenance(Action action) {
  const MutexLock lock(mutex_);
  try {
    Catalog* const catalog =
        storage_.is_writable() ? storage_.open(Need::write, plan_.limit()) : nullptr;
    if (catalog != nullptr) action(*catalog);
    return catalog != nullptr;
  } catch (const Error&) {
    reset();
    storage_.close();
    return false;
  }
}

BoundedStore::Upload::Upload(BoundedStore& store, Catalog::Packed entry, ByteCount artifact_size,
                             ByteCount quota)
    : store_(store),
      entry_(std::move(entry)),
      artifact_size_(artifact_size),
      quota_(quota),
      draft_(store.path_ / kLargeFolder) {}

BoundedStore::Upload::~Upload() {
  const MutexLock lock(store_.mutex_);
  store_.uploading_[quota_] -= reserved_;
}

// Room is made for one part at a time, so that no other client waits long.
bool BoundedStore::Upload::append(ByteView part) {
  const ByteCount size{part.size()};
  received_ += size;
  if (received_ > artifact_size_) fail(ErrorCode::invalid_argument, "an entry has too many parts");
  const bool fits = store_.with_catalog(Need::create, [&](Catalog& catalog) {
    store_.mutex_.assume_held();
    if (sum_within(store_.uploading_) + size > store_.plan_.capacity() ||
        sum_within(store_.uploading_, quota_) + size > DiskPlan(quota_).capacity())
      return false;
    store_.evict_for(catalog, size, quota_);
    store_.uploading_[quota_] += size;
    reserved_ += size;
    return true;
  });
  if (!fits) fail(ErrorCode::system, "the large entries that are being stored exceed its limit");
  draft_.append(part);
  if (received_ < artifact_size_) return false;

  return store_.with_catalog(Need::create, [&](Catalog& catalog) {
    store_.mutex_.assume_held();
    store_.forget(catalog, entry_.id);
    store_.evict_for(catalog, entry_.usage.size - artifact_size_, quota_);
    draft_.publish(entry_.id);
    catalog.add(std::move(entry_), quota_);
    store_.uploading_[quota_] -= std::exchange(reserved_, {});
    return true;
  });
}

BoundedStore::BoundedStore(std::filesystem::path path, Mode mode)
    : path_(std::move(path)), mode_(mode), plan_(directory_limit(path_)), storage_(path_, mode) {}

std::optional<StoredArtifact> BoundedStore::fetch(const EntryId& id) {
  return with_catalog(Need::read, [&](const Catalog& catalog) REQUIRES(mutex_) {
    std::optional<StoredArtifact> artifact = find(catalog, id);
    if (artifact) {
      Catalog::Hits& hits = unsaved_hits_[id];
      hits = {.count = hits.count + 1, .latest = unix_time()};
      for (auto& [quota, evictor] : evictors_) evictor.keep(id);
      had_hit_ = true;
    }
    return artifact;
  });
}

bool BoundedStore::put(Put entry, std::optional<ByteCount> writers_limit) {
  const DiskPlan writer(writers_limit.value_or(limit()));
  if (ByteCount{entry.artifact.size() + entry.ir.size()} + 4_KiB > writer.largest_record()) {
    const std::unique_ptr<Upload> upload = begin_upload(
        {std::move(entry.label), {entry.artifact.size()}, std::move(entry.ir)}, writers_limit);
    return upload && upload->append(entry.artifact);
  }
  Catalog::Packed packed = Catalog::pack(std::move(entry));
  const std::optional<ByteCount> quota = admit(packed.usage.size, writer);
  if (!quota) return false;
  return with_catalog(Need::create, [&](Catalog& catalog) REQUIRES(mutex_) {
    forget(catalog, packed.id);
    evict_for(catalog, packed.usage.size, *quota);
    catalog.add(std::move(packed), *quota);
    return true;
  });
}

std::unique_ptr<BoundedStore::Upload> BoundedStore::begin_upload(
    PutLarge entry, std::optional<ByteCount> writers_limit) {
  const DiskPlan writer(writers_limit.value_or(limit()));
  Catalog::Packed packed = Catalog::pack(entry);
  if (packed.usage.size - entry.artifact_size > writer.largest_record()) {
    entry.ir.clear();  // It is only for people to read.
    packed = Catalog::pack(entry);
  }
  if (entry.artifact_size > Entry::kLargest) return nullptr;
  const std::optional<ByteCount> quota = admit(packed.usage.size, writer);
  if (!quota) return nullptr;
  return with_catalog(Need::create, [&](Catalog& /*catalog*/) {
    return std::make_unique<Upload>(*this, std::move(packed), entry.artifact_size, *quota);
  });
}

std::optional<ByteCount> BoundedStore::admit(ByteCount size, const DiskPlan& own) {
  if (size > own.capacity()) return std::nullopt;
  const Catalog::Totals stored =
      with_catalog(Need::write, [](const Catalog& catalog) { return catalog.totals(); });
  const MutexLock lock(mutex_);
  if (own.limit() >= plan_.limit() || stored.entries == 0) change_limit(own.limit());
  // Even in a small directory, as any program that sets no limit raises it to the default.
  return own.limit() < std::max(plan_.limit(), kDefaultDiskLimit) ? own.limit() : Catalog::kNoQuota;
}

void BoundedStore::erase(std::span<const EntryId> ids) {
  try {
    with_catalog(Need::write, [&](Catalog& catalog) REQUIRES(mutex_) {
      for (const EntryId& id : ids) forget(catalog, id);
      catalog.erase_ghosts(ids);
      has_erased_ = true;
    });
  } catch (const Error& error) {
    if (mode_ == Mode::read_only || error.code() != ErrorCode::system) throw;
    const MutexLock lock(mutex_);
    for (const EntryId& id : ids) storage_.hide(id);
    has_erased_ = true;
  }
}

Compact::Reply BoundedStore::compact(std::uint32_t step) {
  try {
    return with_catalog(Need::write, [&](Catalog& catalog) REQUIRES(mutex_) {
      const Compact::Reply next = catalog.compact(step, storage_.database_size());
      has_erased_ = has_erased_ && next;
      return next;
    });
  } catch (const Error& error) {
    const MutexLock lock(mutex_);
    if (error.code() != ErrorCode::system || !storage_.is_too_full_to_compact()) throw;
    if (std::exchange(has_erased_, false)) storage_.rewrite(plan_.limit());
    return std::nullopt;
  }
}

Related::Reply BoundedStore::related(const Related& request) {
  return with_catalog(Need::read, [&](const Catalog& catalog) {
    return catalog.related(request.request, request.function);
  });
}

FieldValues::Reply BoundedStore::values(const FieldValues& request) {
  return with_catalog(Need::read, [&](const Catalog& catalog) {
    return catalog.values(request.request, request.field);
  });
}

List::Reply BoundedStore::list(const List& request) {
  save_hits();
  return with_catalog(Need::read, [&](const Catalog& catalog) REQUIRES(mutex_) {
    return catalog.list(request.after, kPageSize,
                        [&](const EntryId& id) REQUIRES(mutex_) { return storage_.is_hidden(id); });
  });
}

std::optional<BoundedStore::Contents> BoundedStore::inspect(const EntryId& id) {
  return with_catalog(
      Need::read, [&](const Catalog& catalog) REQUIRES(mutex_) -> std::optional<Contents> {
        std::optional<StoredArtifact> artifact = find(catalog, id);
        if (!artifact) return std::nullopt;
        return Contents{.artifact = std::move(*artifact), .ir = catalog.ir(id).value_or("")};
      });
}

DiskTotals BoundedStore::totals() {
  const auto stored =
      with_catalog(Need::read, [](const Catalog& catalog) { return catalog.totals(); });
  const MutexLock lock(mutex_);
  return {.entries = stored.entries,
          .entry_bytes = stored.bytes,
          .disk_bytes = storage_.disk_used(),
          .limit = plan_.limit()};
}

ByteCount BoundedStore::limit() {
  const MutexLock lock(mutex_);
  return plan_.limit();
}

void BoundedStore::set_limit(ByteCount limit) {
  if (limit < kSmallestLimit) fail(ErrorCode::bad_config, "its limit would leave room for nothing");
  save_hits();
  if (const MutexLock lock(mutex_); mode_ == Mode::read_write) change_limit(limit);
  with_catalog(Need::write, [&](Catalog& catalog) REQUIRES(mutex_) { evict_for(catalog, {}); });
}

void BoundedStore::clear() {
  const MutexLock lock(mutex_);
  reset();
  storage_.destroy();
}

void BoundedStore::save_hits() {
  try_maintenance([&](Catalog& catalog) REQUIRES(mutex_) {
    if (unsaved_hits_.empty()) return;
    make_room(catalog, kWrittenForHit * unsaved_hits_.size());
    write_hits(catalog);
  });
}

void BoundedStore::save_hits_if_idle() {
  constexpr Duration kLongest = std::chrono::milliseconds(200);
  const auto is_due = [&] {
    const MutexLock lock(mutex_);
    return unsaved_hits_.size() > (std::exchange(had_hit_, false) ? kMostUnsavedHits : 0);
  };
  const auto save_some = [&](Catalog& catalog) REQUIRES(mutex_) {
    make_room(catalog, kWrittenForHit * kHitsSavedAtOnce);
    write_hits(catalog, kHitsSavedAtOnce);
  };
  for (const Stopwatch saving; saving.elapsed() < kLongest && is_due();) {
    if (!try_maintenance(save_some)) return;
  }
}

void BoundedStore::flush() {
  save_hits();
  try_maintenance([](Catalog& catalog) { catalog.flush(); });
}

void BoundedStore::change_limit(ByteCount limit) {
  if (limit != plan_.limit()) {
    plan_ = DiskPlan(limit);
    limit_is_saved_ = false;
    reset();
    storage_.close();  // The database's buffers are sized by the limit.
  }
  // One that cannot be saved holds all the same while this store runs.
  limit_is_saved_ = limit_is_saved_ || save_directory_limit(path_, limit);
}

ByteCount BoundedStore::disk_used() const {
  constexpr ByteCount kOwnFolder = 4_KiB;
  return kOwnFolder + disk_usage(path_) + storage_.disk_used();
}

std::optional<StoredArtifact> BoundedStore::find(const Catalog& catalog, const EntryId& id) const {
  if (storage_.is_hidden(id)) return std::nullopt;
  if (std::optional<Bytes> bytes = catalog.artifact(id)) return StoredArtifact{std::move(*bytes)};
  if (UniqueFd file = storage_.files().open(id)) return StoredArtifact{{}, std::move(file)};
  return std::nullopt;
}

void BoundedStore::forget(Catalog& catalog, const EntryId& id) {
  storage_.files().erase(id);
  catalog.erase(id);
  unsaved_hits_.erase(id);
  for (auto& [quota, evictor] : evictors_) evictor.keep(id);
}

void BoundedStore::write_hits(Catalog& catalog, std::size_t most) {
  decltype(unsaved_hits_) batch;
  while (!unsaved_hits_.empty() && batch.size() < most) {
    batch.insert(unsaved_hits_.extract(unsaved_hits_.begin()));
  }
  catalog.add_hits(batch);
}

void BoundedStore::evict_for(Catalog& catalog, ByteCount to_write, ByteCount quota) {
  if (quota < plan_.limit()) {
    evict_down_to(catalog, DiskPlan(quota).capacity() - sum_within(uploading_, quota) - to_write,
                  quota);
    make_room_within(catalog, to_write, quota);
  }
  evict_down_to(catalog, plan_.capacity() - sum_within(uploading_) - to_write);
  make_room(catalog, to_write);
}

void BoundedStore::evict_down_to(Catalog& catalog, ByteCount bytes, ByteCount quota) {
  while (catalog.bytes_within(quota) > bytes) {
    if (const std::optional<EntryId> victim = evictors_[quota].take()) {
      forget(catalog, *victim);
    } else {
      write_hits(catalog);
      evictors_[quota].choose(catalog, quota, bytes);
    }
  }
}

// Or what was evicted would stay on disk until the files reach the store's own limit.
void BoundedStore::make_room_within(Catalog& catalog, ByteCount to_write, ByteCount quota) {
  quota_unmeasured_ = std::min(quota_unmeasured_, quota / 32) - to_write;
  if (quota_unmeasured_ > ByteCount{}) return;
  quota_unmeasured_ = quota / 32;
  const ByteCount others = catalog.totals().bytes + sum_within(uploading_) -
                           catalog.bytes_within(quota) - sum_within(uploading_, quota);
  // Those too take more than their records add up to.
  const auto expected = [&]() REQUIRES(mutex_) { return disk_used() + to_write - others * 2; };
  const DiskPlan own(quota);
  if (expected() > own.high_water())
    catalog.reclaim(storage_.database_size(),
                    [&]() REQUIRES(mutex_) { return expected() <= own.low_water(); });
}

void BoundedStore::make_room(Catalog& catalog, ByteCount to_write) {
  writable_unmeasured_ -= to_write;
  if (writable_unmeasured_ > ByteCount{}) return;
  const auto expected = [&]() REQUIRES(mutex_) { return disk_used() + to_write; };
  if (expected() > plan_.high_water()) {
    const auto enough = [&]() REQUIRES(mutex_) { return expected() <= plan_.low_water(); };
    catalog.reclaim(storage_.database_size(), enough);
    // Small entries take more on disk than their records add up to.
    while (!enough() && catalog.totals().entries > 0) {
      evict_down_to(catalog, catalog.totals().bytes / 8 * 7);
      catalog.reclaim(storage_.database_size(), enough);
    }
  }
  // A byte that is written may be on disk three times over, and files grow by whole blocks.
  writable_unmeasured_ = (plan_.high_water() - expected() - 32_KiB) / 4;
}

void BoundedStore::reset() {
  evictors_.clear();
  unsaved_hits_.clear();
  writable_unmeasured_ = {};
}

}  // namespace jitkeep::store
