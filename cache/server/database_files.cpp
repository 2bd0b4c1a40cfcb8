#include "cache/server/database_files.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "cache/server/open_attempt.h"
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
         eaccess(path.c_str(), R_OK | W_OK | (type == fs::file_type::directory ? X_OK : 0)) == 0;
}

bool is_in_the_way(const fs::path& folder) {
  std::error_code error;
  return exists(symlink_status(folder, error)) && !is_usable(folder, fs::file_type::directory);
}

}  // namespace

void tidy_database(const fs::path& folder) {
  if (is_in_the_way(folder)) fail(ErrorCode::corrupt_data, "its folder cannot be used");
  for (const fs::path& file : database_files(folder)) {
    if (!is_usable(file, fs::file_type::regular)) {
      fail(ErrorCode::corrupt_data, "{} cannot be used", file.filename().string());
    }
    // Every open makes a write-ahead log, and RocksDB deletes old ones only after a write.
    std::error_code error;
    if (file.extension() == ".log" && file_size(file, error) == 0) remove(file, error);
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
