#include "support/files/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "support/fail.h"

namespace jitkeep {

UniqueFd::UniqueFd(int fd) : fd_(fd) {
  if (fd < 0 || fd > STDERR_FILENO) return;
  fd_ = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
}

UniqueFd::~UniqueFd() {
  if (fd_ < 0) return;
  const int earlier_error = errno;
  close(fd_);
  errno = earlier_error;
}

bool poll_for(const UniqueFd& socket, short event, Duration timeout) {
  const Stopwatch waited;
  for (;;) {
    const Duration left = std::max(timeout - waited.elapsed(), Duration());
    const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
    const timespec limit{.tv_sec = seconds.count(), .tv_nsec = (left - seconds).count()};
    pollfd watched{.fd = socket.get(), .events = event, .revents = 0};
    const int ready = ppoll(&watched, 1, timeout < kForever ? &limit : nullptr, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_errno("wait for a socket");
  }
}

// A short write sets no errno; the one after it does.
Bytes must_read_file(const std::filesystem::path& path) {
  std::optional<Bytes> content = read_file(path);
  if (!content) fail_errno("read", path.native());
  return std::move(*content);
}

bool write_all(const UniqueFd& file, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::optional<Bytes> read_file(const std::filesystem::path& path, ByteCount most) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  Bytes content;
  std::array<char, 4096> block{};
  struct stat status{};
  fstat(file.get(), &status);
  while (std::max<std::uint64_t>(content.size(), status.st_size) <= most.value) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) return content;
    if (count > 0) content.append(block.data(), count);
    if (count < 0 && errno != EINTR) return std::nullopt;
  }
  errno = EFBIG;
  return std::nullopt;
}

Bytes read_at(const UniqueFd& file, std::uint64_t offset, std::size_t size) {
  Bytes bytes(size, '\0');
  bytes.resize(
      std::max<ssize_t>(0, pread(file.get(), bytes.data(), size, static_cast<off_t>(offset))));
  return bytes;
}

void replace_file(const std::filesystem::path& path, ByteView content) {
  const std::string draft = path.string() + ".new";
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (file && write_all(file, content) && rename(draft.c_str(), path.c_str()) == 0) return;
  const int reason = errno;
  unlink(draft.c_str());
  errno = reason;
  fail_errno("write", path.native());
}

std::filesystem::path absolute_path(const std::filesystem::path& path) {
  std::error_code no_current_directory;
  const std::filesystem::path whole = absolute(path, no_current_directory);
  return no_current_directory ? path : whole;
}

ByteCount disk_usage(const std::filesystem::path& directory) {
  constexpr ByteCount kBlock{512};
  ByteCount total;
  std::error_code error;
  for (std::filesystem::directory_iterator file(directory, error), end; file != end;
       file.increment(error)) {
    struct stat status{};
    if (lstat(file->path().c_str(), &status) == 0) total += kBlock * status.st_blocks;
  }
  return total;
}

}  // namespace jitkeep
