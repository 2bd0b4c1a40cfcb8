#include "progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace jitkeep::cachectl {

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::show(std::size_t done, std::size_t total) {
  constexpr std::size_t kWidth = 30;
  const MutexLock lock(mutex_);
  if (Clock::now() < next_draw_ || total == 0) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  if (isatty(STDERR_FILENO) == 0) return;
  done = std::min(done, total);
  fmt::print(stderr, "\r{} [{:<{}}] {:>3}%\x1b[K", activity_,
             std::string(kWidth * done / total, '#'), kWidth, 100 * done / total);
  drawn_ = true;
}

}  // namespace jitkeep::cachectl
