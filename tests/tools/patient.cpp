// jitkeep-test-patient AILMENT plain|busy: a process for cachectl doctor to watch, until its input
// ends. A busy one grows by arrays, not by malloc, and its cache reaches its limit and evicts.
#include <poll.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <deque>
#include <string>

#include <jitkeep/jitkeep.h>

namespace jitkeep::test {
namespace {

constexpr std::size_t kMega = 1 << 20;
constexpr std::size_t kPiece = 20'000;

/// Memory that is really used.
class Hoard {
 public:
  explicit Hoard(bool in_arrays) : in_arrays_(in_arrays) {}

  void grow_to(double megabytes) {
    while (static_cast<double>((texts_.size() + arrays_.size()) * kPiece) < megabytes * kMega) {
      if (in_arrays_) {
        arrays_.push_back(Array::copy_of(std::vector<float>(kPiece / 4, 1), {kPiece / 4}));
      } else {
        texts_.emplace_back(kPiece, 'x');
      }
    }
  }

 private:
  bool in_arrays_;
  std::deque<std::string> texts_;
  std::deque<Array> arrays_;
};

void suffer(std::string_view ailment, bool is_busy) {
  const auto has = [&](std::string_view word) {
    return ailment.find(word) != std::string_view::npos;
  };

  const bool starts_full = is_busy && !has("cache");
  const std::size_t busy_limit = starts_full ? kMega : 6 * kMega;
  configure({.memory_limit = is_busy ? busy_limit : 100 * kMega});
  const Cache<int, std::string> cache(
      "plans", {.size = [](const std::string& plan) { return plan.size(); }});
  int entries = 0;
  const auto fill_cache = [&](double megabytes) {
    while (static_cast<double>(kPiece * entries) <= megabytes * kMega)
      cache.get_or_build(entries++, [] { return std::string(kPiece, 'x'); });
  };
  const double at_start = starts_full ? 10 : 0;
  fill_cache(at_start);
  Hoard growth(is_busy);

  std::puts("ready");
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 20) == 0;) {
    const double now =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (is_busy || has("cache")) fill_cache(at_start + now);
    if (has("leak")) growth.grow_to(2 * now);
    if (has("step") && now > 5) growth.grow_to(20);
  }
}

}  // namespace
}  // namespace jitkeep::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test then fails.
  if (argc != 3) return 2;
  jitkeep::test::suffer(argv[1], argv[2] == std::string_view("busy"));
}
