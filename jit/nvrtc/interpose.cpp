// The C library's functions that NVRTC finds headers with. A program's own definitions come first,
// for the libraries that it loads too. Outside a HeaderWatch they do what they always do.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "jit/nvrtc/header_watch.h"

using jitkeep::nvrtc::HeaderWatch;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

std::FILE* fopen(const char* path, const char* mode) {
  HeaderWatch* const watch = HeaderWatch::current();
  const std::string_view name = path;
  if (watch == nullptr || *mode != 'r' || name.starts_with("/proc/") || name.starts_with("/sys/")) {
    return reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"))(path, mode);
  }
  const auto content = watch->look_up(name);
  errno = ENOENT;
  return content ? fmemopen(const_cast<char*>(content->data()), content->size(), "r") : nullptr;
}

int stat(const char* path, struct stat* status) noexcept {
  HeaderWatch* const watch = HeaderWatch::current();
  // A file counts as read even if `#pragma once` then keeps it from being opened.
  const auto content = watch != nullptr ? watch->look_at(path) : std::nullopt;
  if (watch == nullptr || (!content && !watch->is_virtual(path)) || std::string_view(path) == ".") {
    return fstatat(AT_FDCWD, path, status, 0);
  }
  errno = ENOENT;
  if (!content) return -1;
  *status = {};
  status->st_mode = S_IFREG | S_IRUSR;
  status->st_size = std::ssize(*content);
  status->st_ino = watch->inode_of(path);
  return 0;
}

/// What `stat` was called before glibc 2.33.
int __xstat(int /*version*/, const char* path, struct stat* status) { return stat(path, status); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier,readability-identifier-naming)
