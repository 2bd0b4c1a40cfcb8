#pragma once

#include <sys/un.h>

#include <cstdint>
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
inline constexpr const char* kRunsFile = "runs";
inline constexpr const char* kDatabaseFolder = "db";

/// The folder of this host's store within a cache directory, or one for this user beside it if that
/// is closed to them. jitkeep writes nowhere else.
std::filesystem::path store_path(const std::filesystem::path& cache_directory);

/// The limit that was last set explicitly for the store at `path`.
std::optional<ByteCount> remembered_limit(const std::filesystem::path& path);
void remember_limit(const std::filesystem::path& path, ByteCount limit);

/// Whoever can write a cache can run code in its readers.
enum class Trust : std::uint8_t { own_user, anyone };

/// An open store folder.
class Directory {
 public:
  /// Creates it and its parents as needed. Throws if that fails, or if someone who is not trusted
  /// can write to it or to the cache directory around it.
  explicit Directory(const std::filesystem::path& path, Trust trust);

  /// The same check, of a folder that exists.
  static void check_trust(const std::filesystem::path& folder, Trust trust);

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
