// jitkeep-test-patient AILMENT SEED: a process for cachectl doctor to watch, until its input ends.
// The seed picks the sizes, the rates and what else its memory does meanwhile.
#include <poll.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <deque>
#include <random>
#include <string>

#include <jitkeep/jitkeep.h>

namespace jitkeep::test {
namespace {

constexpr double kMega = 1 << 20;

/// Memory that is really used, from malloc or in arrays.
class Hoard {
 public:
  Hoard(double piece, bool in_arrays)
      : piece_(static_cast<std::size_t>(piece)), in_arrays_(in_arrays) {}

  void resize(double bytes) {
    const auto count = static_cast<std::size_t>(std::max(bytes, 0.0)) / piece_;
    if (!in_arrays_) texts_.resize(count, std::string(count > texts_.size() ? piece_ : 0, 'x'));
    while (in_arrays_ && arrays_.size() < count)
      arrays_.push_back(Array::copy_of(std::vector<float>(piece_ / 4, 1), {piece_ / 4}));
  }

 private:
  std::size_t piece_;
  bool in_arrays_;
  std::deque<std::string> texts_;
  std::deque<Array> arrays_;
};

void suffer(std::string_view ailment, int seed) {
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const auto has = [&](std::string_view word) {
    return ailment.find(word) != std::string_view::npos;
  };

  const bool cache_churns = !has("cache") && seed % 2 == 0;
  const double cache_rate = has("cache") || cache_churns ? between(0.3, 2) * kMega : 0;
  const double limit = cache_churns ? kMega : cache_rate * (seed % 3 == 0 ? 3 : 100);
  configure({.memory_limit = static_cast<std::uint64_t>(std::max(limit, kMega / 2))});
  const Cache<int, std::string> cache(
      "plans", {.size = [](const std::string& plan) { return plan.size(); }});
  const auto entry = static_cast<std::size_t>(between(4000, 40'000));
  int entries = 0;
  const auto fill_cache = [&](double bytes) {
    while (static_cast<double>(entry * entries) <= bytes)
      cache.get_or_build(entries++, [&] { return std::string(entry, 'x'); });
  };
  const double at_start = cache_churns ? 3 * kMega : 0;
  fill_cache(at_start);

  const double leak_rate = has("leak") ? between(0.7, 3) * kMega : 0;
  const double step = has("step") ? between(5, 40) * kMega : 0;
  const double step_start = between(2, 4);
  const double step_time = between(0.01, 0.6);
  Hoard growth(std::exp(between(std::log(300), std::log(kMega / 2))), seed % 5 == 0);

  const double swing = between(2, 12) * kMega;
  const double period = between(0.2, 0.6);
  Hoard passing(kMega / 4, false);
  // Its first swings are a true step, as malloc keeps some of their memory.
  for (const double share : {1, 0, 1, 0}) passing.resize(seed / 2 % 4 == 0 ? 0 : swing * share);

  std::puts("ready");
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 20) == 0;) {
    const double now =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    fill_cache(at_start + cache_rate * now);
    growth.resize(leak_rate * now + step * std::clamp((now - step_start) / step_time, 0.0, 1.0));
    const double sawtooth = std::fmod(now, period) / period;
    passing.resize(swing * std::array{0.0, sawtooth, between(0, 1), sawtooth}.at(seed / 2 % 4));
  }
}

}  // namespace
}  // namespace jitkeep::test

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test then fails.
  if (argc != 3) return 2;
  jitkeep::test::suffer(argv[1], std::stoi(argv[2]));
}
