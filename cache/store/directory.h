#pragma once

#include <sys/un.h>

#include <filesystem>
#include <optional>

#include "support/bytes.h"
#include "support/file.h"

namespace jitkeep::store {

inline constexpr ByteCount kDefaultDiskLimit = 2_GiB;

// The store's files.
inline constexpr const char* kSocketFile = "socket";
inline constexpr const char* kLockFile = "lock";
inline constexpr const char* kLimitFile = "limit";
inline constexpr const char* kDatabaseFolder = "db";

/// The folder of this host's store within a cache directory. jitkeep writes nowhere else.
std::filesystem::path store_path(const std::filesystem::path& cache_directory);

/// The limit that was last set explicitly for the store at `path`.
std::optional<ByteCount> remembered_limit(const std::filesystem::path& path);
void remember_limit(const std::filesystem::path& path, ByteCount limit);

/// An open store folder that belongs to this user alone: whoever can write a cache can run code
/// in its readers.
class Directory {
 public:
  /// Creates it and its parents as needed. Throws if that fails or it is not private.
  explicit Directory(const std::filesystem::path& path);

  /// Short enough for a socket address however long the path is. Valid while this object lives.
  sockaddr_un socket_address() const;

  /// An empty owner if no store is listening.
  UniqueFd connect() const;

  /// Makes this the working directory.
  void enter() const;

 private:
  UniqueFd folder_;
};

}  // namespace jitkeep::store
