#include "cache/server/database.h"

#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>

#include "cache/server/database_files.h"
#include "cache/server/disk_plan.h"
#include "cache/server/open_attempt.h"
#include "support/fail.h"

#ifdef __SANITIZE_THREAD__
// The system's RocksDB is not instrumented, so ThreadSanitizer sees its frees but not the atomic
// reference counts that order them.
extern "C" __attribute__((visibility("default"))) const char* __tsan_default_suppressions() {
  return "race:librocksdb.so\n";
}
#endif

namespace jitkeep::store {
namespace {

/// RocksDB's own log would take tens of kilobytes on every start.
class NoLog final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::Options options_for(ByteCount disk_limit) {
  const std::uint64_t file_size = DiskPlan(disk_limit).file_size().value;
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<NoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_open_files = 512;
  options.max_file_opening_threads = 1;

  // By default, preallocation makes an empty database take 74 MiB.
  options.allow_fallocate = false;
  options.write_buffer_size = file_size;
  options.target_file_size_base = file_size;
  options.max_manifest_file_size = file_size / 16;
  // A compaction holds its inputs and outputs at once, so none may be large. One out of level 0
  // takes all of that level and the next, so writers wait rather than let them grow.
  options.max_compaction_bytes = 8 * file_size;
  options.max_bytes_for_level_base = 4 * file_size;
  options.level0_file_num_compaction_trigger = 2;
  options.level0_slowdown_writes_trigger = 4;
  options.level0_stop_writes_trigger = 4;
  options.level_compaction_dynamic_level_bytes = true;

  // In a large store, most reads would search the write buffer in vain.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.01;

  // Decompressing would slow every hit. The bulky records are compressed by the catalog.
  options.compression = rocksdb::kNoCompression;
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;      // Clients keep what they read, and Linux keeps the files.
  table.checksum = rocksdb::kXXH3;  // A portable build of RocksDB computes CRCs slowly.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

void check(const rocksdb::Status& status) {
  if (status.ok()) return;
  // A file that a cleaner of old files took will not come back, unlike room on a full disk.
  const bool damaged = status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound();
  fail(damaged ? ErrorCode::corrupt_data : ErrorCode::system, "{}", status.ToString());
}

}  // namespace

Database::Database(const std::filesystem::path& path, ByteCount disk_limit) {
  tidy_database(path);
  OpenAttempt attempt(path);
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(options_for(disk_limit), path.string(), &opened);
  attempt.survive();
  // Such as the work of another RocksDB, or another program's database.
  if (status.IsInvalidArgument() || status.IsNotSupported())
    fail(ErrorCode::corrupt_data, "{}", status.ToString());
  check(status);
  db_.reset(opened);
}

Database::~Database() = default;

std::optional<Bytes> Database::get(ByteView key) const {
  Bytes value;
  const rocksdb::Status status = db_->Get({}, key, &value);
  if (status.IsNotFound()) return std::nullopt;
  check(status);
  return value;
}

void Database::write(const std::vector<Change>& changes) {
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : changes)
    check(value ? batch.Put(key, *value) : batch.Delete(key));
  check(db_->Write({}, &batch));
}

void Database::scan(ByteView prefix, ByteView from, const Visitor& visit) const {
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator({}));
  for (cursor->Seek(std::max(prefix, from)); cursor->Valid() && cursor->key().starts_with(prefix);
       cursor->Next()) {
    if (!visit(cursor->key().ToStringView(), cursor->value().ToStringView())) break;
  }
  check(cursor->status());
}

void Database::flush() { check(db_->Flush({})); }

void Database::compact(ByteView from, ByteView to) {
  const rocksdb::Slice begin(from);
  const rocksdb::Slice end(to);
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  check(db_->CompactRange(options, &begin, &end));
}

}  // namespace jitkeep::store
