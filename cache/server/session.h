#pragma once

#include <filesystem>

#include "cache/server/leases.h"
#include "cache/server/process_registry.h"
#include "cache/server/shelf.h"
#include "support/channel.h"

namespace jitkeep::store {

/// What all connections share.
struct Services {
  explicit Services(const std::filesystem::path& path) : shelf(path), runs(path) {}

  Shelf shelf;
  Leases leases;
  RunLog runs;
  ProcessRegistry processes{runs};
};

/// Answers one client's requests until it leaves. Its lease ends with the connection, so a client
/// that is killed leaves no stale lock.
void serve_client(Services& services, Channel& channel) noexcept;

}  // namespace jitkeep::store
