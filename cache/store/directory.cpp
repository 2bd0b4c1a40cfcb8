#include "cache/store/directory.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "support/digest.h"
#include "support/fail.h"
#include "support/machine.h"
#include "support/seal.h"
#include "support/text.h"

namespace jitkeep::store {
namespace {

namespace fs = std::filesystem;

struct LimitRecord {
  static constexpr Format kFormat{.magic = "JKLM", .version = 1};
  ByteCount limit;
  static auto fields(auto& self) { return std::tie(self.limit); }
};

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
  if (status.st_uid != geteuid()) {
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

}  // namespace

fs::path store_path(const fs::path& cache_directory) {
  std::string name = "store-v1";
  // Sockets and RocksDB's lock reach one host only. A local directory takes no host name, so
  // that containers with made-up ones share it.
  if (on_network_filesystem(cache_directory)) {
    utsname host{};
    uname(&host);
    name += "-" + to_short_hex(digest_of(host.nodename));
  }
  if (is_closed_by_another_user(cache_directory / name)) name += fmt::format("-user{}", geteuid());
  return cache_directory / name;
}

std::optional<ByteCount> remembered_limit(const fs::path& path) {
  // The folder is not known to be private yet, so this may be a pipe, or huge.
  const UniqueFd file(open((path / kLimitFile).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return std::nullopt;
  try {
    return unseal_record<LimitRecord>(read_at(file, 0, 64)).limit;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void remember_limit(const fs::path& path, ByteCount limit) {
  replace_file(path / kLimitFile, seal_record(LimitRecord{limit}));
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

UniqueFd Directory::connect() const {
  // Not blocking, because a stopped store with a full backlog would hold connect() for ever.
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) fail_errno("create a socket");
  const sockaddr_un address = socket_address();
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == ENOENT || errno == ECONNREFUSED) return {};
    fail_errno("connect to the store");
  }
  fcntl(socket.get(), F_SETFL, 0);
  return socket;
}

void Directory::enter() const {
  if (fchdir(folder_.get()) != 0) fail_errno("enter the store's folder");
}

}  // namespace jitkeep::store
