#pragma once

#include <sys/un.h>

#include <cstdint>
#include <filesystem>
#include <optional>

#include "support/bytes.h"
#include "support/files/file.h"

namespace jitkeep::store {

inline constexpr ByteCount kDefaultDiskLimit = 2_GiB;

// The store's files.
inline constexpr const char* kSocketFile = "socket";
inline constexpr const char* kLockFile = "lock";
inline constexpr const char* kLimitFile = "limit";
inline constexpr const char* kRunsFile = "runs";
inline constexpr const char* kDatabaseFolder = "db";
/// While it is there, no other host takes the store for its own.
inline constexpr const char* kClaimFolder = "claimed";
inline constexpr const char* kRewriteFolder = "db.new";
inline constexpr const char* kLargeFolder = "large";

enum class Mode : std::uint8_t { read_only, read_write };

/// The folder of this host's store within a cache directory, or one for this user beside it if that
/// is closed to them. jitkeep writes nowhere else.
std::filesystem::path store_path(const std::filesystem::path& cache_directory);

/// The largest limit under which the entries of the store at `path` were stored.
ByteCount directory_limit(const std::filesystem::path& path);
/// Says whether it could.
bool save_directory_limit(const std::filesystem::path& path, ByteCount limit);

/// The same limit, if it is above the default. It then holds for programs that set none.
std::optional<ByteCount> remembered_limit(const std::filesystem::path& path);

/// Whether the other end of a socket is a process of this user.
bool is_own_user(const UniqueFd& socket);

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

  /// For a store that cannot make a file for its socket.
  sockaddr_un abstract_address() const;

  Mode mode() const;

  /// An empty owner if no store is listening.
  UniqueFd connect() const;

  /// Makes this the working directory.
  void enter() const;

 private:
  UniqueFd folder_;
};

}  // namespace jitkeep::store
