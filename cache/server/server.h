#pragma once

#include <optional>

#include "cache/store/directory.h"
#include "support/file.h"
#include "support/time.h"

namespace jitkeep::store {

/// The one process that owns a store. It works relative to the current directory, so that if the
/// folder is deleted and made anew, it cannot write into its successor's database.
class Server {
 public:
  /// Enters the folder, takes its lock and listens. Nothing if another store is listening there.
  static std::optional<Server> claim(const Directory& directory);

  /// Gives each client a thread. Returns after `idle_exit` with no client, or once the socket's
  /// file has been deleted.
  void run(Duration idle_exit);

 private:
  Server(UniqueFd lock, UniqueFd listener);

  UniqueFd lock_;
  UniqueFd listener_;
};

}  // namespace jitkeep::store
