#include "cache/store/directory.h"

#include <fcntl.h>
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
  return cache_directory / name;
}

std::optional<ByteCount> remembered_limit(const fs::path& path) {
  const std::optional<Bytes> sealed = read_file(path / kLimitFile);
  if (!sealed) return std::nullopt;
  try {
    return unseal_record<LimitRecord>(*sealed).limit;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void remember_limit(const fs::path& path, ByteCount limit) {
  replace_file(path / kLimitFile, seal_record(LimitRecord{limit}));
}

Directory::Directory(const fs::path& path) {
  create_private_directories(path);
  folder_ = UniqueFd(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat status{};
  if (!folder_ || fstat(folder_.get(), &status) != 0) fail_errno("open", path.native());
  if (status.st_uid != geteuid()) {
    fail(ErrorCode::system, "{} belongs to another user", printable(path.native()));
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(ErrorCode::system, "other users can write to {}", printable(path.native()));
  }
}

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
