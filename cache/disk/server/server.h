#pragma once

#include <optional>

#include "cache/disk/directory.h"
#include "support/files/file.h"
#include "support/time.h"

namespace jitkeep::store {

/// The one process that owns a store. It works relative to the current directory, so that if the
/// folder is deleted and made anew, it cannot write into its successor's database. In a read-only
/// folder it owns nothing, and only reads.
class Server {
 public:
  /// Enters the folder, takes its lock and listens. Nothing if another store is listening there.
  static std::optional<Server> claim(const Directory& directory);

  /// Gives each client a thread. Returns after `idle_exit` with no client, once its socket or its
  /// lock has been deleted, or when a client could start a store with fewer restrictions.
  void run(Duration idle_exit);

 private:
  Server(UniqueFd lock, UniqueFd listener, UniqueFd socket_file);

  Mode mode() const { return lock_ ? Mode::read_write : Mode::read_only; }
  bool owns_folder() const;

  UniqueFd lock_;
  UniqueFd listener_;
  UniqueFd socket_file_;  ///< Empty if the socket is abstract.
};

}  // namespace jitkeep::store
