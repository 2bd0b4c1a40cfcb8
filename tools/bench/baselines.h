// What jitkeep's speed is compared with.
#pragma once

#include <sys/types.h>

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "support/files/file.h"
#include "support/non_copyable.h"

namespace jitkeep::bench {

/// The usual cache: a mutex, an unordered_map and a list. It has 1,024 keys of 72 bytes.
class BaselineLru {
 public:
  BaselineLru();

  const std::vector<std::string>& keys() const { return keys_; }
  std::shared_ptr<const int> find(const std::string& key);

 private:
  using Order = std::list<std::pair<std::string, std::shared_ptr<const int>>>;

  std::vector<std::string> keys_;
  std::mutex mutex_;
  Order newest_first_;
  std::unordered_map<std::string, Order::iterator> positions_;
};

/// A child process that sends back each byte it gets on a Unix socket.
class Echo : NonCopyable {
 public:
  Echo();
  ~Echo();

  void round_trip() const;

 private:
  UniqueFd socket_;
  pid_t child_ = 0;
};

}  // namespace jitkeep::bench
