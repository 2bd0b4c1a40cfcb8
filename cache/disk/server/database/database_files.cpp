#include "cache/disk/server/database/database_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include "cache/disk/server/database/log_repair.h"
#include "cache/disk/server/database/open_attempt.h"
#include "support/fail.h"
#include "support/time.h"

namespace jitkeep::store {
namespace {

namespace fs = std::filesystem;

bool is_ours(std::string_view name) {
  std::string pattern;  // Each number is one #.
  for (const char letter : name) {
    const bool is_digit = '0' <= letter && letter <= '9';
    if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : letter;
  }
  const auto names = {
      "#.log", "#.sst",      "#.dbtmp",   "CURRENT",         "IDENTITY",
      "LOCK",  "MANIFEST-#", "OPTIONS-#", "OPTIONS-#.dbtmp", OpenAttempt::kCountFile};
  return std::ranges::count(names, pattern) > 0;
}

/// Whether the path is at fault, and not the state of this process or of the machine.
bool is_bad_path(const std::error_code& error) {
  return std::ranges::count(std::array{ENOENT, ENOTDIR, ELOOP, EACCES}, error.value()) > 0;
}

void check_access(const fs::path& path, const std::error_code& error) {
  if (error && !is_bad_path(error))
    fail(ErrorCode::system, "cannot read {}: {}", path.native(), error.message());
}

fs::file_type type_of(const fs::path& path) {
  std::error_code error;
  const fs::file_type type = status(path, error).type();
  check_access(path, error);
  return type;
}

/// Those with `part` in their name.
std::vector<fs::path> database_files(const fs::path& folder, std::string_view part = "") {
  if (type_of(folder) != fs::file_type::directory) return {};
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; file != end; file.increment(error)) {
    const std::string name = file->path().filename();
    if (is_ours(name) && name.find(part) != std::string::npos) files.push_back(*file);
  }
  check_access(folder, error);
  return files;
}

bool is_in_the_way(const fs::path& folder) {
  std::error_code error;
  return exists(symlink_status(folder, error)) &&
         (type_of(folder) != fs::file_type::directory || eaccess(folder.c_str(), R_OK | X_OK) != 0);
}

bool holds_records(const fs::path& file) {
  return file.extension() == ".log" || file.extension() == ".sst";
}

/// In place, which takes no room, but never through a link.
bool overwrite(const fs::path& file, ByteView content) {
  if (std::error_code error; is_symlink(file, error)) {
    replace_file(file, content);
    return true;
  }
  return write_all(UniqueFd(open(file.c_str(), O_WRONLY | O_CLOEXEC)), content);
}

}  // namespace

bool has_database(const fs::path& folder) {
  std::error_code error;
  return exists(folder / "CURRENT", error);
}

std::optional<ino_t> identity_of_database(const fs::path& folder) {
  struct stat status{};
  return stat((folder / "LOCK").c_str(), &status) == 0 ? std::optional(status.st_ino)
                                                       : std::nullopt;
}

ByteCount size_of_logs(const fs::path& folder) {
  ByteCount total;
  for (const fs::path& file : database_files(folder, ".log")) {
    std::error_code error;
    const ByteCount size{file_size(file, error)};
    if (!error) total += size;
  }
  return total;
}

void check_database_files(const fs::path& folder) {
  if (is_in_the_way(folder)) fail(ErrorCode::corrupt_data, "its folder cannot be used");
  for (const fs::path& file : database_files(folder)) {
    if (type_of(file) != fs::file_type::regular)
      fail(ErrorCode::corrupt_data, "{} cannot be used", file.filename().string());
    if (eaccess(file.c_str(), R_OK) != 0) fail_errno("read", file.native());
  }
}

void check_database(const fs::path& folder) {
  check_database_files(folder);
  if (!has_database(folder) && std::ranges::any_of(database_files(folder), holds_records))
    fail(ErrorCode::corrupt_data, "CURRENT is missing");
}

void mirror_database(const fs::path& folder, const fs::path& mirror) {
  create_directory(mirror);
  for (const fs::path& file : database_files(folder)) {
    const fs::path copy = mirror / file.filename();
    if (file.extension() != ".sst") {
      if (type_of(file) == fs::file_type::regular) replace_file(copy, must_read_file(file));
    } else if (symlink(absolute_path(file).c_str(), copy.c_str()) != 0) {
      fail_errno("create", copy.native());
    }
  }
}

void remove_empty_logs(const fs::path& folder) {
  for (const fs::path& file : database_files(folder, ".log")) {
    if (std::error_code error; file_size(file, error) == 0) remove(file, error);
  }
}

void remove_options_files(const fs::path& folder) {
  for (const fs::path& file : database_files(folder, "OPTIONS")) unlink(file.c_str());
}

std::optional<std::string> repair_logs(const fs::path& folder, Mode mode) {
  const std::optional<Bytes> current = read_file(folder / "CURRENT", 4_KiB);
  if (!current && errno != ENOENT && errno != EFBIG) fail_errno("read", "CURRENT");
  std::optional<std::string> damaged;
  for (const fs::path& file : database_files(folder)) {
    const std::string name = file.filename();
    const bool is_manifest = name + '\n' == current;
    if (!is_manifest && file.extension() != ".log") continue;
    Bytes content = must_read_file(file);
    const LogState state = repair_log(content);
    if (state == LogState::intact) continue;
    const bool is_written = mode == Mode::read_write && overwrite(file, content);
    if (is_manifest && (state == LogState::damaged || !is_written))
      fail(ErrorCode::corrupt_data, "checksum mismatch in {}", name);
    damaged = name;
  }
  return damaged;
}

void repair_current(const fs::path& folder) {
  const std::vector<fs::path> manifests = database_files(folder, "MANIFEST");
  if (manifests.size() != 1) return;
  const Bytes line = manifests.front().filename().native() + '\n';
  if (read_file(folder / "CURRENT", 4_KiB) != line) replace_file(folder / "CURRENT", line);
}

void repair_tables(const fs::path& folder) {
  for (const fs::path& file : database_files(folder, ".sst")) {
    Bytes content = must_read_file(file);
    if (repair_table(content) && !overwrite(file, content)) fail_errno("repair", file.native());
  }
}

void read_tables(const fs::path& folder, const std::function<void(const TableRecord&)>& visit) {
  for (const fs::path& file : database_files(folder, ".sst"))
    read_table(must_read_file(file), visit);
}

void read_logs(const fs::path& folder, const std::function<void(const Bytes&)>& visit) {
  std::vector<fs::path> files = database_files(folder, ".log");
  std::ranges::sort(files, {},
                    [](const fs::path& file) { return std::pair(file.native().size(), file); });
  for (const fs::path& file : files) read_log(must_read_file(file), visit);
}

void replace_database(const fs::path& folder, const fs::path& successor) {
  std::vector<fs::path> files = database_files(successor);
  std::ranges::sort(files, {}, [](const fs::path& file) { return file.filename() == "CURRENT"; });
  remove_database(folder);
  mkdir(folder.c_str(), 0700);
  for (const fs::path& file : files) {
    if (rename(file.c_str(), (folder / file.filename()).c_str()) != 0)
      fail_errno("move", file.native());
  }
  rmdir(successor.c_str());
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
