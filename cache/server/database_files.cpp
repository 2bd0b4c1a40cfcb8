#include "cache/server/database_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "cache/server/log_repair.h"
#include "cache/server/open_attempt.h"
#include "cache/server/table_repair.h"
#include "support/fail.h"
#include "support/time.h"

namespace jitkeep::store {
namespace {

namespace fs = std::filesystem;

bool is_ours(const fs::path& file) {
  std::string pattern;  // Each number is one #.
  for (const char letter : file.filename().string()) {
    const bool is_digit = '0' <= letter && letter <= '9';
    if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : letter;
  }
  const auto names = {
      "#.log", "#.sst",      "#.dbtmp",   "CURRENT",         "IDENTITY",
      "LOCK",  "MANIFEST-#", "OPTIONS-#", "OPTIONS-#.dbtmp", OpenAttempt::kTallyFile};
  return std::ranges::count(names, pattern) > 0;
}

std::vector<fs::path> database_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    if (is_ours(*file)) files.push_back(*file);
  }
  return files;
}

bool is_usable(const fs::path& path, fs::file_type type) {
  std::error_code error;
  return status(path, error).type() == type &&
         eaccess(path.c_str(), R_OK | (type == fs::file_type::directory ? X_OK : 0)) == 0;
}

bool is_in_the_way(const fs::path& folder) {
  std::error_code error;
  return exists(symlink_status(folder, error)) && !is_usable(folder, fs::file_type::directory);
}

bool holds_records(const fs::path& file) {
  return file.extension() == ".log" || file.extension() == ".sst";
}

Bytes content_of(const fs::path& file) {
  std::optional<Bytes> content = read_file(file);
  if (!content) fail_errno("read", file.native());
  return std::move(*content);
}

/// In place, which takes no room.
bool overwrite(const fs::path& file, ByteView content) {
  return write_all(UniqueFd(open(file.c_str(), O_WRONLY | O_CLOEXEC)), content);
}

}  // namespace

bool has_database(const fs::path& folder) {
  std::error_code error;
  return exists(folder / "CURRENT", error);
}

ByteCount size_of_logs(const fs::path& folder) {
  ByteCount total;
  for (const fs::path& file : database_files(folder)) {
    std::error_code error;
    const ByteCount size{file_size(file, error)};
    if (!error && file.extension() == ".log") total += size;
  }
  return total;
}

void check_database_files(const fs::path& folder) {
  if (is_in_the_way(folder)) fail(ErrorCode::corrupt_data, "its folder cannot be used");
  for (const fs::path& file : database_files(folder)) {
    if (!is_usable(file, fs::file_type::regular)) {
      fail(ErrorCode::corrupt_data, "{} cannot be used", file.filename().string());
    }
  }
}

void check_database(const fs::path& folder) {
  check_database_files(folder);
  if (!has_database(folder) && std::ranges::any_of(database_files(folder), holds_records))
    fail(ErrorCode::corrupt_data, "CURRENT is missing");
}

void remove_empty_logs(const fs::path& folder) {
  for (const fs::path& file : database_files(folder)) {
    std::error_code error;
    if (file.extension() == ".log" && file_size(file, error) == 0) remove(file, error);
  }
}

void remove_options_files(const fs::path& folder) {
  for (const fs::path& file : database_files(folder)) {
    if (file.filename().native().starts_with("OPTIONS")) unlink(file.c_str());
  }
}

std::optional<std::string> repair_logs(const fs::path& folder, Mode mode) {
  const std::optional<Bytes> current = read_file(folder / "CURRENT", 4_KiB);
  std::optional<std::string> damaged;
  for (const fs::path& file : database_files(folder)) {
    const std::string name = file.filename();
    const bool is_manifest = name + '\n' == current;
    if (!is_manifest && file.extension() != ".log") continue;
    Bytes content = content_of(file);
    const LogState state = repair_log(content);
    if (state == LogState::intact) continue;
    const bool is_written = mode == Mode::read_write && overwrite(file, content);
    if (is_manifest && (state == LogState::damaged || !is_written))
      fail(ErrorCode::corrupt_data, "checksum mismatch in {}", name);
    damaged = name;
  }
  return damaged;
}

void repair_tables(const fs::path& folder) {
  for (const fs::path& file : database_files(folder)) {
    if (file.extension() != ".sst") continue;
    Bytes content = content_of(file);
    if (repair_table(content) && !overwrite(file, content)) fail_errno("repair", file.native());
  }
}

void remove_database(const fs::path& folder) {
  std::vector<fs::path> files = database_files(folder);
  std::ranges::sort(files, {}, [](const fs::path& file) {
    return std::pair(file.extension() != ".log", file.filename() != "CURRENT");
  });
  std::error_code error;
  for (const fs::path& file : files) remove(file, error);
  if (is_in_the_way(folder) || !database_files(folder).empty()) {
    rename(folder, fs::path(folder) += fmt::format(".set-aside-{}", unix_time().count()), error);
    if (error) fail(ErrorCode::system, "cannot remove the database: {}", error.message());
  }
  rmdir(folder.c_str());
}

}  // namespace jitkeep::store
