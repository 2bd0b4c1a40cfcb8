#include "cache/disk/directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "support/encoding/bit_flip.h"
#include "support/encoding/digest.h"
#include "support/encoding/seal.h"
#include "support/fail.h"
#include "support/system/machine.h"
#include "support/text/text.h"

namespace jitkeep::store {
namespace {

namespace fs = std::filesystem;

struct LimitRecord {
  static constexpr Format kFormat{.magic = "JKLM", .version = 1};
  ByteCount limit;
  static auto fields(auto& self) { return std::tie(self.limit); }
};

constexpr const char* kStoreFolder = "store-v1";

bool is_writable(const fs::path& folder) { return eaccess(folder.c_str(), W_OK) == 0; }

void create_private_directories(const fs::path& path) {
  fs::path partial;
  for (const fs::path& component : path) {
    partial /= component;
    if (access(partial.c_str(), F_OK) != 0 && mkdir(partial.c_str(), 0700) != 0 &&
        errno != EEXIST) {
      fail_errno("create", partial.native());
    }
  }
}

UniqueFd open_folder(const fs::path& path, Trust trust) {
  create_private_directories(path);
  UniqueFd folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!folder || fstat(folder.get(), &status) != 0) fail_errno("open", path.native());
  if (trust == Trust::anyone) return folder;
  constexpr std::string_view kOptIn = "or set JITKEEP_TRUST_DIR=on to run what they put there";
  // Such as a copy in a container's image. Root can run what it likes in any case.
  const bool is_published_by_root = status.st_uid == 0 && !is_writable(path);
  if (status.st_uid != geteuid() && !is_published_by_root) {
    fail(ErrorCode::system, "{} belongs to another user; use a directory of your own, {}",
         printable(path.native()), kOptIn);
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(ErrorCode::system, "other users can write to {}; use chmod go-w, {}",
         printable(path.native()), kOptIn);
  }
  return folder;
}

bool is_closed_by_another_user(const fs::path& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && status.st_uid != geteuid() &&
         eaccess(folder.c_str(), R_OK | W_OK | X_OK) != 0;
}

/// On FUSE and 9p mounts, 0.1.0 made a store for no host in particular. The first host to come
/// keeps it.
bool claims_unclaimed_store(const fs::path& store, const std::string& host) {
  const fs::path claim = store / kClaimFolder;
  std::error_code error;
  if (exists(store / kDatabaseFolder, error) && mkdir(claim.c_str(), 0700) == 0)
    mkdir((claim / host).c_str(), 0700);
  return exists(claim / host, error);
}

UniqueFd connect_to(const sockaddr_un& address) {
  // Not blocking, because a stopped store with a full backlog would hold connect() for ever.
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) fail_errno("create a socket");
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == ENOENT || errno == ECONNREFUSED || errno == EACCES) return {};
    fail_errno("connect to the store");
  }
  fcntl(socket.get(), F_SETFL, 0);
  return socket;
}

}  // namespace

fs::path store_path(const fs::path& cache_directory) {
  std::string name = kStoreFolder;
  // Sockets and RocksDB's lock reach one host only. A local directory takes no host name, so
  // that containers with made-up ones share it.
  if (on_network_filesystem(cache_directory)) {
    utsname host{};
    uname(&host);
    const std::string tag = to_short_hex(digest_of(host.nodename));
    if (!on_fuse_or_9p(cache_directory) || !claims_unclaimed_store(cache_directory / name, tag))
      name += "-" + tag;
  }
  if (is_closed_by_another_user(cache_directory / name)) name += fmt::format("-user{}", geteuid());
  // A read-only copy serves every host and user.
  std::error_code error;
  const bool is_copy = name != kStoreFolder && !is_writable(cache_directory) &&
                       !exists(cache_directory / name, error) &&
                       eaccess((cache_directory / kStoreFolder).c_str(), R_OK | X_OK) == 0;
  return cache_directory / (is_copy ? kStoreFolder : name);
}

ByteCount directory_limit(const fs::path& path) {
  // The folder is not known to be private yet, so this may be a pipe, or huge.
  const UniqueFd file(open((path / kLimitFile).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  Bytes record = read_at(file, 0, 64);
  ByteCount limit = kDefaultDiskLimit;
  const auto read = [&] {
    return succeeds([&] { limit = unseal_record<LimitRecord>(record).limit; });
  };
  // Falling back to the default could evict most of a larger store.
  if (file && !read()) undo_bit_flip(record, read);
  return limit;
}

bool save_directory_limit(const fs::path& path, ByteCount limit) {
  return succeeds([&] { replace_file(path / kLimitFile, seal_record(LimitRecord{limit})); });
}

std::optional<ByteCount> remembered_limit(const fs::path& path) {
  const ByteCount limit = directory_limit(path);
  return limit > kDefaultDiskLimit ? std::optional(limit) : std::nullopt;
}

bool is_own_user(const UniqueFd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

Directory::Directory(const fs::path& path, Trust trust) {
  open_folder(path.parent_path(), trust);
  folder_ = open_folder(path, trust);
}

void Directory::check_trust(const fs::path& folder, Trust trust) { open_folder(folder, trust); }

sockaddr_un Directory::socket_address() const {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}",
                   folder_.get(), kSocketFile);
  return address;
}

sockaddr_un Directory::abstract_address() const {
  struct stat status{};
  fstat(folder_.get(), &status);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  fmt::format_to_n(&address.sun_path[1], sizeof address.sun_path - 1, "jitkeep-{}-{}-{}-{}",
                   geteuid(), status.st_dev, status.st_ino, static_cast<int>(mode()));
  return address;
}

Mode Directory::mode() const {
  const bool is_closed = faccessat(folder_.get(), ".", W_OK, AT_EACCESS) != 0 && errno != ENOENT;
  return is_closed ? Mode::read_only : Mode::read_write;
}

UniqueFd Directory::connect() const {
  if (UniqueFd socket = connect_to(socket_address())) return socket;
  UniqueFd socket = connect_to(abstract_address());
  // Anyone can take an abstract name.
  return socket && is_own_user(socket) ? std::move(socket) : UniqueFd();
}

void Directory::enter() const {
  if (fchdir(folder_.get()) != 0) fail_errno("enter the store's folder");
}

}  // namespace jitkeep::store
