// A program that uses the default runtime, for the tests that need real processes. It does what its
// arguments say, in order, and then prints its counts. A wrong result ends it with status 3.
#include <grp.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>

#include "kernels.h"

namespace jitkeep::test {
namespace {

void run_kernel(int number) {
  if (gives_right_result(jit("numbered", numbered_kernel(number)), number)) return;
  std::fprintf(stderr, "kernel %d gave a wrong result\n", number);
  _exit(3);
}

bool input_has_ended(int milliseconds) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  return poll(&input, 1, milliseconds) > 0;
}

/// Loads old kernels and compiles new ones, until standard input ends.
void churn(int seed) {
  std::minstd_rand random(seed);
  while (!input_has_ended(0)) {
    try {
      run_kernel(static_cast<int>(random() % (random() % 4 == 0 ? 100'000 : 20)));
    } catch (const Error& error) {
      // Each of its workers in turn may be killed.
      if (!std::string_view(error.what()).ends_with("signal 9 (Killed)")) throw;
    }
    clear();
  }
}

/// Leaves handles in statics, threads in the midst of calls, and compiles under way.
void leave_everything_running() {
  static const auto function = jit("static", numbered_kernel(1));
  static const Array result = function(Array::copy_of({1, 2}, {2}));
  static const KernelPin pin = function.pin(result);
  static const Runtime own;
  own.jit("own", numbered_kernel(2)).warm_up(result);
  static std::atomic<int> calls = 0;
  for (const int step : {0, 1}) {
    std::thread([step] {
      for (int number = 10;; number += step, ++calls) run_kernel(number);
    }).detach();
  }
  while (calls < 2) std::this_thread::yield();
}

void handle_command(std::string_view word, int number) {
  if (word == "kernels") {
    for (int i = 0; i < number; ++i) run_kernel((getpid() + i) % number);
  } else if (word == "churn") {
    churn(number);
  } else if (word == "busy") {
    leave_everything_running();
  } else if (word == "wait") {
    input_has_ended(-1);
  } else if (word != "user" || setgroups(0, nullptr) != 0 || setgid(number) != 0 ||
             setuid(number) != 0) {
    _exit(2);
  }
}

}  // namespace
}  // namespace jitkeep::test

int main(int argc, char** argv) {
  try {
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      const std::size_t equals = word.find('=');
      jitkeep::test::handle_command(word.substr(0, equals), equals != std::string::npos
                                                                ? std::stoi(word.substr(equals + 1))
                                                                : 0);
    }
    const jitkeep::Stats stats = jitkeep::stats();
    std::printf("compiles %ju, bundle %ju, disk %ju, remote %ju\n", stats.compiles,
                stats.bundle_hits, stats.disk_hits, stats.remote_hits);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
