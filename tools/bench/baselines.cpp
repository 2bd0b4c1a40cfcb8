#include "baselines.h"

#include <sys/wait.h>
#include <unistd.h>

#include "support/fail.h"
#include "support/process/channel.h"

namespace jitkeep::bench {

BaselineLru::BaselineLru() {
  for (int i = 0; i < 1024; ++i) {
    const std::string& key = keys_.emplace_back(fmt::format("{:k>72}", i));
    newest_first_.emplace_front(key, std::make_shared<const int>(i));
    positions_.emplace(key, newest_first_.begin());
  }
}

std::shared_ptr<const int> BaselineLru::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = positions_.find(key);
  if (found == positions_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->second;
}

Echo::Echo() {
  auto [ours, theirs] = Channel::socket_pair();
  socket_ = std::move(ours);
  child_ = fork();
  if (child_ < 0) fail_errno("fork");
  if (child_ > 0) return;
  socket_ = {};
  for (char byte = 0; read(theirs.get(), &byte, 1) == 1 && write(theirs.get(), &byte, 1) == 1;)
    continue;
  _exit(0);
}

Echo::~Echo() {
  socket_ = {};
  waitpid(child_, nullptr, 0);
}

void Echo::round_trip() const {
  char byte = 0;
  if (write(socket_.get(), &byte, 1) != 1 || read(socket_.get(), &byte, 1) != 1) {
    fail_errno("use a socket");
  }
}

}  // namespace jitkeep::bench
