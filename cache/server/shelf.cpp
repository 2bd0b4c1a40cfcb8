#include "cache/server/shelf.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "cache/server/database_files.h"
#include "cache/store/directory.h"
#include "support/fail.h"
#include "support/file.h"

namespace jitkeep::store {
namespace {

constexpr std::size_t kPageSize = 1000;
/// A hit rewrites an entry's usage and history.
constexpr ByteCount kWrittenForHit{256};
constexpr std::size_t kHitsSavedAtOnce = 64;
constexpr std::size_t kMostUnsavedHits = 65'536;

}  // namespace

template <class Action>
auto Shelf::with_catalog(Action action, IfAbsent absent) {
  using Result = std::invoke_result_t<Action, Catalog&>;
  const std::scoped_lock lock(mutex_);
  try {
    if (!catalog_) {
      std::error_code unreadable;
      if (absent == IfAbsent::skip && !exists(database_path(), unreadable)) return Result();
      catalog_.emplace(database_path(), plan_.limit());
    }
    return action(*catalog_);
  } catch (const Error& error) {
    close();
    if (error.code() != ErrorCode::corrupt_data) throw;
    destroy();
    fail(error.code(), "its database was damaged and has been emptied ({})", error.what());
  }
}

Shelf::Shelf(std::filesystem::path path)
    : path_(std::move(path)), plan_(remembered_limit(path_).value_or(kDefaultDiskLimit)) {}

std::optional<Bytes> Shelf::fetch(const EntryId& id) {
  return with_catalog([&](const Catalog& catalog) {
    std::optional<Bytes> artifact = catalog.artifact(id);
    if (artifact) {
      Catalog::Hits& hits = unsaved_hits_[id];
      hits = {.count = hits.count + 1, .latest = unix_time()};
      victims_.spare(id);
      had_hit_ = true;
    }
    return artifact;
  });
}

bool Shelf::put(Put entry) {
  Catalog::Packed packed = Catalog::pack(std::move(entry));
  const EntryId id = packed.id;
  const ByteCount size = packed.usage.size;
  if (const std::scoped_lock lock(mutex_); size > plan_.largest_entry()) return false;
  return with_catalog(
      [&](Catalog& catalog) {
        forget(catalog, id);
        evict_down_to(catalog, plan_.capacity() - size);
        make_room(catalog, size);
        catalog.add(std::move(packed));
        return true;
      },
      IfAbsent::create);
}

void Shelf::erase(std::span<const EntryId> ids) {
  with_catalog([&](Catalog& catalog) {
    for (const EntryId& id : ids) forget(catalog, id);
    catalog.erase_ghosts(ids);
  });
}

Compact::Reply Shelf::compact(std::uint32_t step) {
  return with_catalog([&](Catalog& catalog) { return catalog.compact(step, disk_used()); });
}

Related::Reply Shelf::related(const Related& request) {
  return with_catalog(
      [&](const Catalog& catalog) { return catalog.related(request.request, request.function); });
}

FieldValues::Reply Shelf::values(const FieldValues& request) {
  return with_catalog(
      [&](const Catalog& catalog) { return catalog.values(request.request, request.field); });
}

List::Reply Shelf::list(const List& request) {
  save_hits();
  return with_catalog(
      [&](const Catalog& catalog) { return catalog.list(request.after, kPageSize); });
}

Inspect::Reply Shelf::inspect(const EntryId& id) {
  return with_catalog([&](const Catalog& catalog) -> Inspect::Reply {
    std::optional<Bytes> artifact = catalog.artifact(id);
    if (!artifact) return std::nullopt;
    return Inspect::Contents{.artifact = std::move(*artifact), .ir = catalog.ir(id).value_or("")};
  });
}

DiskTotals Shelf::totals() {
  const auto stored = with_catalog([](const Catalog& catalog) { return catalog.totals(); });
  const std::scoped_lock lock(mutex_);
  return {.entries = stored.entries,
          .entry_bytes = stored.bytes,
          .disk_bytes = disk_usage(database_path()),
          .limit = plan_.limit()};
}

void Shelf::set_limit(ByteCount limit) {
  save_hits();
  if (const std::scoped_lock lock(mutex_); limit != plan_.limit()) {
    plan_ = DiskPlan(limit);
    close();  // The database's buffers are sized by the limit.
    if (plan_.capacity() == ByteCount{}) destroy();
  }
  with_catalog([&](Catalog& catalog) {
    evict_down_to(catalog, plan_.capacity());
    make_room(catalog, {});
  });
  // Last, so that a limit that cannot be recorded holds all the same while this store runs.
  const std::scoped_lock lock(mutex_);
  if (remembered_limit(path_) != plan_.limit()) remember_limit(path_, plan_.limit());
}

void Shelf::clear() {
  const std::scoped_lock lock(mutex_);
  destroy();
}

void Shelf::save_hits() {
  if (const std::scoped_lock lock(mutex_); unsaved_hits_.empty()) return;
  with_catalog([&](Catalog& catalog) {
    make_room(catalog, kWrittenForHit * unsaved_hits_.size());
    write_hits(catalog);
  });
}

void Shelf::save_hits_if_quiet() {
  constexpr Duration kLongest = std::chrono::milliseconds(200);
  const auto save_some = [&](Catalog& catalog) {
    make_room(catalog, kWrittenForHit * kHitsSavedAtOnce);
    write_hits(catalog, kHitsSavedAtOnce);
  };
  for (const Stopwatch saving; saving.elapsed() < kLongest; with_catalog(save_some)) {
    const std::scoped_lock lock(mutex_);
    if (unsaved_hits_.size() <= (std::exchange(had_hit_, false) ? kMostUnsavedHits : 0)) return;
  }
}

std::filesystem::path Shelf::database_path() const { return path_ / kDatabaseFolder; }

ByteCount Shelf::disk_used() const {
  constexpr ByteCount kOwnFolder = 4_KiB;
  return kOwnFolder + disk_usage(path_) + disk_usage(database_path());
}

void Shelf::forget(Catalog& catalog, const EntryId& id) {
  catalog.erase(id);
  unsaved_hits_.erase(id);
  victims_.spare(id);
}

void Shelf::write_hits(Catalog& catalog, std::size_t most) {
  decltype(unsaved_hits_) batch;
  while (!unsaved_hits_.empty() && batch.size() < most) {
    batch.insert(unsaved_hits_.extract(unsaved_hits_.begin()));
  }
  catalog.add_hits(batch);
}

void Shelf::evict_down_to(Catalog& catalog, ByteCount bytes) {
  while (catalog.totals().bytes > bytes) {
    if (const std::optional<EntryId> victim = victims_.take()) {
      forget(catalog, *victim);
    } else {
      write_hits(catalog);
      victims_.choose(catalog, bytes);
    }
  }
}

void Shelf::make_room(Catalog& catalog, ByteCount to_write) {
  writable_unmeasured_ -= to_write;
  if (writable_unmeasured_ > ByteCount{}) return;
  const auto expected = [&] { return disk_used() + to_write; };
  if (expected() > plan_.high_water()) {
    const auto enough = [&] { return expected() <= plan_.low_water(); };
    catalog.reclaim(enough);
    // Small entries take more on disk than their records add up to.
    while (!enough() && catalog.totals().entries > 0) {
      evict_down_to(catalog, catalog.totals().bytes / 8 * 7);
      catalog.reclaim(enough);
    }
  }
  // A byte that is written may be on disk three times over, and files grow by whole blocks.
  writable_unmeasured_ = (plan_.high_water() - expected() - 32_KiB) / 4;
}

void Shelf::close() {
  catalog_.reset();
  victims_ = {};
  unsaved_hits_.clear();
  writable_unmeasured_ = {};
}

void Shelf::destroy() {
  close();
  remove_database(database_path());
}

}  // namespace jitkeep::store
