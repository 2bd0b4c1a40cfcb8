#pragma once

#include <filesystem>
#include <optional>
#include <utility>

#include "support/bytes.h"
#include "support/time.h"

namespace jitkeep {

/// Owns a file descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  /// Takes the result of a system call; a negative one makes an empty owner and keeps errno.
  /// Descriptors 0 to 2 are moved up, lest a host that closed them print into our sockets.
  explicit UniqueFd(int fd);
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Waits for an event of `poll`. Signals do not stretch the wait. There is always a look after the
/// deadline, as this process may have been suspended while the event came.
bool poll_for(const UniqueFd& socket, short event, Duration timeout);

/// The whole file, or nothing (with errno set) if it cannot be read or has more than `most`.
std::optional<Bytes> read_file(const std::filesystem::path& path,
                               ByteCount most = ByteCount::unlimited());

/// The same, but it throws an Error that says why.
Bytes must_read_file(const std::filesystem::path& path);

/// False, with errno set, if it could not.
bool write_all(const UniqueFd& file, ByteView bytes);

/// Up to `size` bytes at `offset`.
Bytes read_at(const UniqueFd& file, std::uint64_t offset, std::size_t size);

/// Readers see the old content or the new, never a part. Only one writer at a time.
void replace_file(const std::filesystem::path& path, ByteView content);

/// The path as it reads now, whatever directory the program changes to later. Empty stays empty.
std::filesystem::path absolute_path(const std::filesystem::path& path);

/// Blocks really allocated to the files directly in a directory; zero if it does not exist.
ByteCount disk_usage(const std::filesystem::path& directory);

}  // namespace jitkeep
