#pragma once

#include <atomic>
#include <filesystem>
#include <functional>

#include "cache/disk/server/bounded_store.h"
#include "cache/disk/server/leases.h"
#include "cache/disk/server/process_registry.h"
#include "support/process/channel.h"

namespace jitkeep::store {

/// What all connections share.
struct Services {
  explicit Services(const std::filesystem::path& path, Mode mode = Mode::read_write)
      : store(path, mode), runs(path) {}

  BoundedStore store;
  Leases leases;
  RunLog runs;
  ProcessRegistry processes{runs};

  const ResourceLimits limits = ResourceLimits::of_this_thread();
  std::atomic<bool> is_exiting = false;
  /// False once the folder is being deleted, when a successor may be at work in it.
  std::function<bool()> owns_folder = [] { return true; };
};

/// Answers one client's requests until it leaves. Its lease ends with the connection, so a client
/// that is killed leaves no stale lock.
/// `idle_since` is in the far future while a request is being answered.
void serve_client(Services& services, Channel& channel,
                  std::atomic<Clock::time_point>& idle_since) noexcept;

}  // namespace jitkeep::store
