#pragma once

#include <future>
#include <map>
#include <random>

#include "cache/disk/client/connection.h"
#include "helpers/damage.h"
#include "helpers/eventually.h"
#include "helpers/process.h"
#include "helpers/sanitized.h"
#include "helpers/supply.h"
#include "kernels.h"
#include "support/process/child_process.h"
#include "support/system/machine.h"
#include "support/text/text.h"

namespace jitkeep::test {

using Variables = std::map<std::string, std::string>;

inline bool has_ended(pid_t pid) { return resident_bytes(pid) == ByteCount{}; }

inline std::ptrdiff_t lines_in(std::string_view text) { return std::ranges::count(text, '\n'); }
inline std::ptrdiff_t files_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

inline std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  std::error_code error;
  for (fs::directory_iterator process("/proc", error), end; process != end;
       process.increment(error)) {
    const std::string name = process->path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (read_file(process->path() / "status")
            .value_or("")
            .find(fmt::format("\nPPid:\t{}\n", parent)) != Bytes::npos) {
      children.push_back(std::stoi(name));
    }
  }
  return children;
}

/// A run of client.cpp that goes on beside the test.
class RunningClient {
 public:
  RunningClient(const Variables& variables, const std::vector<std::string>& words)
      : RunningClient(variables, words, Channel::socket_pair()) {}

  pid_t pid() const { return process_.pid(); }

  /// Ends its input, and waits for it. Gives how it ended, and what it printed.
  std::string finish() {
    input_ = {};
    EXPECT_TRUE(eventually([&] {
      return read_file(fmt::format("/proc/{}/status", pid())).value_or("").find("zombie") !=
             Bytes::npos;
    }));
    const std::string ending = process_.stop();
    return ending + "\n" + process_.output();
  }

 private:
  static std::vector<std::string> command(const Variables& variables,
                                          const std::vector<std::string>& words) {
    std::vector<std::string> all;
    for (const auto& [name, value] : variables) all.push_back(fmt::format("{}={}", name, value));
    all.push_back(built("tests/jitkeep-test-client"));
    all.insert(all.end(), words.begin(), words.end());
    return all;
  }

  RunningClient(const Variables& variables, const std::vector<std::string>& words,
                std::pair<UniqueFd, UniqueFd> ends)
      : input_(std::move(ends.first)),
        process_("/usr/bin/env", command(variables, words), ends.second) {}

  UniqueFd input_;
  ChildProcess process_;
};

class Faulty : public Supply {
 protected:
  fs::path directory() const { return *config().directory; }
  Variables variables(Variables more = {}) const {
    more.try_emplace("JITKEEP_DIR", directory());
    return more;
  }

  store::Connection store() const {
    return store::Connection::open({store::store_path(directory()), default_helper_directory()});
  }

  void kill_store() const {
    const pid_t pid = store().store_pid();
    kill(pid, SIGKILL);
    // Its other threads, and with them its files, may outlast its memory.
    ASSERT_TRUE(eventually([&] {
      return has_ended(pid) &&
             !store::Directory(store::store_path(directory()), store::Trust::own_user).connect();
    }));
  }

  Finished client(std::vector<std::string> words, const Variables& more = {}) const {
    words.insert(words.begin(), built("tests/jitkeep-test-client"));
    return run(words, variables(more));
  }

  /// Starts 16 that want the same 20 kernels, and adds up their compiles.
  int compiles_of_cold_crowd(const std::function<Variables(int)>& variables_of) const {
    std::vector<std::future<Finished>> crowd(16);
    for (int i = 0; i < 16; ++i) {
      crowd[i] = std::async(std::launch::async,
                            [&, i] { return client({"kernels=20"}, variables_of(i)); });
    }
    int compiles = 0;
    for (std::future<Finished>& member : crowd) {
      const Finished finished = member.get();
      EXPECT_EQ(finished.status, 0);
      EXPECT_EQ(finished.err, "");
      compiles += std::stoi(finished.out.substr(sizeof "compiles"));
    }
    return compiles;
  }

  std::minstd_rand random{1U + GTEST_FLAG_GET(random_seed)};
};

}  // namespace jitkeep::test
