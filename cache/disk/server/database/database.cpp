#include "cache/disk/server/database/database.h"

#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <unordered_map>
#include <utility>

#include "cache/disk/server/database/database_files.h"
#include "cache/disk/server/database/descriptor_plan.h"
#include "cache/disk/server/database/table_repair.h"
#include "cache/disk/server/disk_plan.h"
#include "support/encoding/digest.h"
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

/// RocksDB passes these on as corruption or as an invalid argument, and keeps only their text.
bool mentions_resource_error(std::string_view message) {
  constexpr std::array kResourceErrors{EAGAIN, EDQUOT, EFBIG, EMFILE, ENFILE, ENOMEM, ENOSPC};
  return std::ranges::any_of(kResourceErrors, [&](int code) {
    return message.find(std::generic_category().message(code)) != std::string_view::npos;
  });
}

rocksdb::Options options_for(ByteCount disk_limit) {
  const std::uint64_t file_size = DiskPlan(disk_limit).file_size().value;
  rocksdb::Options options;
  options.create_if_missing = true;
  options.info_log = std::make_shared<NoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_open_files = DescriptorPlan().database_files();
  options.table_cache_numshardbits = 0;  // Each shard would round its share of them up.
  options.max_file_opening_threads = 1;
  // By default, all that follows a damaged block is dropped. `repair_logs` has reported it.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
#if ROCKSDB_MAJOR >= 9
  options.compaction_verify_record_count = false;  // A repaired table has fewer than it says.
#endif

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
  table.format_version = kTableFormat;
  table.no_block_cache = true;      // Clients keep what they read, and Linux keeps the files.
  table.checksum = rocksdb::kXXH3;  // A portable build of RocksDB computes CRCs slowly.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

void check(const rocksdb::Status& status) {
  if (status.ok()) return;
  // A file that a cleaner of old files took will not come back, unlike room on a full disk.
  const bool damaged = (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound()) &&
                       !mentions_resource_error(status.ToString());
  fail(damaged ? ErrorCode::corrupt_data : ErrorCode::system, "{}", status.ToString());
}

std::unique_ptr<rocksdb::DB> open_rocksdb(const std::filesystem::path& path,
                                          const rocksdb::Options& options, Mode mode) {
#if ROCKSDB_MAJOR >= 10
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  rocksdb::Status status;
  try {
    if (mode == Mode::read_write) remove_empty_logs(path);
    status = mode == Mode::read_only ? rocksdb::DB::OpenForReadOnly(options, path, &opened)
                                     : rocksdb::DB::Open(options, path, &opened);
  } catch (const std::system_error& no_thread) {
    status = rocksdb::Status::IOError(no_thread.what());
  }
  // Such as the work of another RocksDB, or another program's database.
  if (status.IsInvalidArgument() || status.IsNotSupported())
    check(rocksdb::Status::Corruption(status.ToString()));
  check(status);
  return std::unique_ptr<rocksdb::DB>(std::move(opened));  // NOLINT(*-move-const-arg)
}

/// Tables for a new database. Records come in order, and wait in memory until there is room.
class NewTables {
 public:
  NewTables(std::filesystem::path folder, rocksdb::Options options)
      : folder_(std::move(folder)), options_(std::move(options)) {}

  void add(ByteView key, ByteView value) { waiting_.emplace_back(key, value); }

  void write_if_there_is_room() {
    if (waiting_.empty()) return;
    std::error_code error;
    create_directory(folder_, error);
    const std::filesystem::path file = folder_ / fmt::format("{}.sst", files_.size());
    rocksdb::SstFileWriter writer({}, options_);
    const auto put = [&](const auto& record) {
      return writer.Put(record.first, record.second).ok();
    };
    if (writer.Open(file).ok() && std::ranges::all_of(waiting_, put) && writer.Finish().ok()) {
      files_.push_back(file);
      waiting_.clear();
    } else {
      remove(file, error);
    }
  }

  /// Says whether all records are there.
  bool move_into(const std::filesystem::path& database) {
    rocksdb::IngestExternalFileOptions how;
    how.move_files = true;
    how.write_global_seqno = false;
    const std::unique_ptr<rocksdb::DB> db = open_rocksdb(database, options_, Mode::read_write);
    remove_options_files(database);  // A small table takes more than the log that it replaces.
    write_if_there_is_room();
    if (!files_.empty()) check(db->IngestExternalFile(files_, how));
    return waiting_.empty();
  }

 private:
  const std::filesystem::path folder_;
  const rocksdb::Options options_;
  std::vector<std::pair<Bytes, Bytes>> waiting_;
  std::vector<std::string> files_;
};

}  // namespace

Database::Database(const std::filesystem::path& path, ByteCount disk_limit, Mode mode)
    : mode_(mode), db_(open_rocksdb(path, options_for(disk_limit), mode)) {}

// RocksDB's RepairDB drops any file that it fails to open. A build with assertions, such as
// Debian's, also refuses the tables of all but the smallest database.
void Database::rebuild(const std::filesystem::path& path, ByteCount disk_limit) {
  const std::filesystem::path draft = path.parent_path() / kRewriteFolder;
  remove_database(draft);
  try {
    Database fresh(draft, disk_limit);
    std::unordered_map<std::uint64_t, std::uint64_t> newest;  // By the key's hash.
    read_tables(path, [&](const TableRecord& record) {
      const std::uint64_t hash = hash_of(record.key);
      if (const auto seen = newest.find(hash);
          seen != newest.end() && seen->second >= record.sequence)
        return;
      if (record.sequence > 0) newest[hash] = record.sequence;  // Most are 0, the oldest.
      check(record.value ? fresh.db_->Put({}, record.key, *record.value)
                         : fresh.db_->Delete({}, record.key));
    });
    read_logs(path, [&](const Bytes& record) {
      rocksdb::WriteBatch batch(record);
      check(fresh.db_->Write({}, &batch));
    });
    fresh.flush();
  } catch (const Error&) {
    remove_database(draft);
    throw;
  }
  replace_database(path, draft);
}

bool Database::rewrite(const std::filesystem::path& path, ByteCount disk_limit,
                       const std::function<bool(ByteView key)>& is_wanted) {
  const std::filesystem::path drafts = path.parent_path() / kRewriteFolder;
  NewTables tables(drafts, options_for(disk_limit));
  {
    const Database old(path, disk_limit, Mode::read_only);
    check(old.db_->VerifyChecksum());  // There is no way back after the first table.
    std::vector<rocksdb::LiveFileMetaData> files;
    old.db_->GetLiveFilesMetaData(&files);
    std::ranges::sort(files, std::greater(), &rocksdb::LiveFileMetaData::largestkey);
    old.scan({}, {}, [&](ByteView key, ByteView value) {
      for (; !files.empty() && files.back().largestkey < key; files.pop_back()) {
        std::error_code error;  // It is open, so removing it would free nothing.
        resize_file(path / files.back().relative_filename, 0, error);
        tables.write_if_there_is_room();
      }
      if (is_wanted(key)) tables.add(key, value);
      return true;
    });
  }
  remove_database(path);
  const bool is_whole = tables.move_into(path);
  remove_database(drafts);
  return is_whole;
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
  for (cursor->Seek(std::max(prefix, from));
       cursor->Valid() && cursor->key().ToStringView().starts_with(prefix); cursor->Next()) {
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
