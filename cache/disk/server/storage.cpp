#include "cache/disk/server/storage.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "cache/disk/server/database/database_files.h"
#include "cache/disk/server/database/open_attempt.h"
#include "support/fail.h"

namespace jitkeep::store {
namespace {

constexpr const char* kProbeFile = "probe";
/// For a new manifest, a file of options and the like.
constexpr ByteCount kRoomToOpen = 64_KiB;

/// Tells a user of a fault that needs no further recovery.
class HandledError : public Error {
 public:
  explicit HandledError(const std::string& message, ErrorCode code = ErrorCode::system)
      : Error(code, message) {}
};

}  // namespace

Storage::Storage(std::filesystem::path path, Mode mode)
    : path_(std::move(path)),
      database_(path_ / kDatabaseFolder),
      mode_(mode),
      files_(path_ / kLargeFolder) {
  if (mode_ == Mode::read_only) return;
  files_.erase_drafts();
  remove_database(path_ / kRewriteFolder);
  unlink((path_ / kProbeFile).c_str());
}

Catalog* Storage::open(Need need, ByteCount disk_limit) {
  if (need != Need::read && mode_ == Mode::read_only) throw HandledError("it is read-only");
  if (is_displaced()) close();
  if (catalog_ && (need == Need::read || catalog_->is_writable())) return &*catalog_;
  std::error_code unreadable;
  if (need != Need::create && !exists(database_, unreadable)) return nullptr;

  std::optional<std::string> damaged_log;
  if (!logs_are_checked_) {
    check_database(database_);
    damaged_log = repair_logs(database_, database_mode());
    logs_are_checked_ = true;
    may_have_lost_records_ = may_have_lost_records_ || damaged_log;
  }
  if (damaged_log && database_mode() == Mode::read_only)
    fail(ErrorCode::corrupt_data, "checksum mismatch in {}", *damaged_log);
  if (damaged_log) {
    throw HandledError(
        fmt::format("{} of its database was damaged; all that could be read is kept", *damaged_log),
        ErrorCode::corrupt_data);
  }
  try {
    if (database_mode() == Mode::read_write) open_for_writing(disk_limit);
  } catch (const Error& error) {
    if (need != Need::read || error.code() == ErrorCode::corrupt_data) throw;
    write_has_failed_ = true;
    close();
    if (!has_database(database_)) return nullptr;
  }
  if (!catalog_) catalog_.emplace(database_, disk_limit, Mode::read_only);
  return &*catalog_;
}

void Storage::open_for_writing(ByteCount disk_limit) {
  // Opening moves the logs into a table. Asking first is far quicker than failing at that.
  if (write_has_failed_ && !mirror_ && !has_room_for(size_of_logs(database_) + kRoomToOpen))
    throw HandledError(fmt::format("cannot write: {}", std::generic_category().message(errno)));
  OpenAttempt::run(database_, [&] { catalog_.emplace(database_, disk_limit); });
  Catalog& catalog = *catalog_;
  identity_ = identity_of_database(database_);
  write_has_failed_ = false;
  for (const EntryId& id : hidden_) catalog.erase(id);
  hidden_.clear();
  if (may_have_lost_records_)
    catalog.reconcile([this](const EntryId& id) { return files_.size_of(id); });
  may_have_lost_records_ = false;
  if (!mirror_) files_.erase_if([&](const EntryId& id) { return !catalog.expects_file(id); });
}

bool Storage::is_writable() const {
  return mode_ == Mode::read_write && catalog_ && catalog_->is_writable() && !is_displaced();
}

bool Storage::is_displaced() const {
  return catalog_ && catalog_->is_writable() &&
         (!identity_ || identity_of_database(database_) != identity_);
}

void Storage::close() {
  if (catalog_ && catalog_->is_writable()) logs_are_checked_ = false;
  catalog_.reset();
}

void Storage::recover_from(const Error& error, ByteCount disk_limit) {
  if (dynamic_cast<const HandledError*>(&error) != nullptr)
    throw HandledError(error.what(), error.code());
  close();
  if (error.code() != ErrorCode::corrupt_data) {
    write_has_failed_ = true;
    fail(error.code(), "{}", error.what());
  }
  if (database_mode() == Mode::read_only) move_to_mirror(error);

  may_have_lost_records_ = true;
  const auto is_repaired_by = [&](const auto& repair) {
    try {
      close();
      check_database_files(database_);
      repair();
      check_database(database_);
      repair_logs(database_, Mode::read_write);
      open_for_writing(disk_limit);
    } catch (const Error& further) {
      close();
      if (further.code() == ErrorCode::corrupt_data) return false;
      write_has_failed_ = true;
      fail(further.code(), "its database was damaged ({}), and the repair must wait: {}",
           error.what(), further.what());
    }
    return true;
  };
  if (is_repaired_by([&] {
        repair_current(database_);
        repair_tables(database_);
      }) ||
      is_repaired_by([&] { Database::rebuild(database_, disk_limit); })) {
    fail(error.code(), "its database was damaged; all that could be read is kept ({})",
         error.what());
  }
  if (mirror_) fail(error.code(), "its database is damaged beyond repair ({})", error.what());
  destroy();
  fail(error.code(), "its database was damaged and has been emptied ({})", error.what());
}

void Storage::move_to_mirror(const Error& damage) {
  try {
    auto mirror = std::make_unique<TemporaryDirectory>();
    mirror_database(database_, *mirror / kDatabaseFolder);
    database_ = *mirror / kDatabaseFolder;
    mirror_ = std::move(mirror);
  } catch (const std::runtime_error& error) {
    fail(damage.code(),
         "its read-only database is damaged ({}), and cannot be repaired in a temporary folder: {}",
         damage.what(), error.what());
  }
}

ByteCount Storage::disk_used() const { return database_size() + disk_usage(files_.folder()); }

void Storage::hide(const EntryId& id) {
  files_.erase(id);
  hidden_.insert(id);
}

bool Storage::is_too_full_to_compact() const {
  return mode_ == Mode::read_write && !has_room_for(database_size() + kRoomToOpen) &&
         (errno == ENOSPC || errno == EDQUOT);
}

void Storage::rewrite(ByteCount disk_limit) {
  close();
  const bool is_whole = Catalog::rewrite_without(hidden_, database_, disk_limit);
  hidden_.clear();
  if (is_whole) return;
  may_have_lost_records_ = true;
  fail(ErrorCode::system, "the disk filled up again as it was pruned, so more entries were lost");
}

void Storage::destroy() {
  if (mode_ == Mode::read_only) throw HandledError("it is read-only");
  close();
  hidden_.clear();
  may_have_lost_records_ = false;
  remove_database(database_);
  files_.erase_if([](const EntryId& /*id*/) { return true; });
}

// statvfs would know nothing of quotas and ulimits.
bool Storage::has_room_for(ByteCount bytes) const {
  const std::filesystem::path probe = path_ / kProbeFile;
  const UniqueFd file(::open(probe.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return false;
  unlink(probe.c_str());
  errno = posix_fallocate(file.get(), 0, static_cast<off_t>(bytes.value));
  return errno == 0;
}

}  // namespace jitkeep::store
