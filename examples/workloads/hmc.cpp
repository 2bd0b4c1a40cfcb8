// Hamiltonian Monte Carlo on four chains. The leapfrog steps and the draws are loops in the kernel,
// so it compiles once for all chains, in a time that depends on neither count.
#include <algorithm>
#include <future>

#include "progress.h"
#include "regression.h"

namespace {

constexpr int kChains = 4;
constexpr int kDrawsInRound = 2000;

/// Gives the last position, and all of them.
auto sample(const jk::Tensor& start, const jk::Tensor& seed, const jk::Tensor& step_size,
            const jk::Tensor& x, const jk::Tensor& y, int leapfrog_steps) {
  const auto density = [&](const jk::Tensor& line) { return log_density(line, x, y); };
  const auto energy = [&](const jk::Tensor& q, const jk::Tensor& p) {
    return jk::sum(p * p) / 2 - density(q);
  };
  const auto leap = [&](const jk::Tensor& /*i*/, const std::pair<jk::Tensor, jk::Tensor>& state) {
    const jk::Tensor halfway = state.first + step_size / 2 * state.second;
    const jk::Tensor p = state.second + step_size * jk::grad(density)(halfway);
    return std::pair(halfway + step_size / 2 * p, p);
  };
  const auto draw = [&](const jk::Tensor& q, const jk::Tensor& key) {
    const jk::Tensor p = jk::random_normal(jk::fold_in(key, 0), q.shape());
    const auto end = jk::fori_loop(0, leapfrog_steps, leap, std::pair(q, p));
    const jk::Tensor odds = jk::exp(energy(q, p) - energy(end.first, end.second));
    const jk::Tensor next = jk::cond(
        jk::random_uniform(jk::fold_in(key, 1)) < odds, [&] { return end.first; },
        [&] { return q; });
    return std::tuple(next, next);
  };
  return jk::scan(draw, start, jk::fold_in(seed, jk::iota(kDrawsInRound)));
}

/// Running moments of the draws, in the posterior's own deviations from its mean.
class Moments {
 public:
  void add(std::span<const float> draws, const Regression& data) {
    for (std::size_t at = 0; at < draws.size(); ++at) {
      const double z = (draws[at] - data.mean.at(at % 2)) / data.deviation.at(at % 2);
      sums_.at(at % 2) += z;
      squares_.at(at % 2) += z * z;
    }
    count_ += static_cast<double>(draws.size()) / 2;
  }

  double error() const {
    const auto of = [&](int i) {
      return std::max(std::abs(sums_.at(i) / count_),
                      std::abs(std::sqrt(squares_.at(i) / count_) - 1));
    };
    return std::max(of(0), of(1));
  }

 private:
  double count_ = 0;
  std::array<double, 2> sums_{};
  std::array<double, 2> squares_{};
};

bool run_chains(int rounds) {
  const Regression data(100, 1);
  const auto sampler = jk::jit("sample", sample);
  std::vector positions(kChains, jk::Array::copy_of({0.0F, 0.0F}, {2}));
  const auto advance = [&](int chain, int round) {
    jk::Array draws;
    std::tie(positions[chain], draws) =
        sampler(positions[chain], jk::Array::scalar(round * kChains + chain),
                jk::Array::scalar(0.02F), data.x, data.y, /*leapfrog_steps=*/7);
    return draws;
  };

  Progress progress("round", "worst_error");
  Moments moments;
  for (int round = 0; round <= rounds; ++round) {
    std::vector<std::future<jk::Array>> chains(kChains);
    for (int chain = 0; chain < kChains; ++chain)
      chains[chain] = std::async(std::launch::async, advance, chain, round);
    for (std::future<jk::Array>& chain : chains) {
      const jk::Array draws = chain.get();
      if (round > 0)
        moments.add(draws.values<float>(), data);  // The first only finds the posterior.
    }
    if (round > 0 && (round == 1 || round % 10 == 0 || round == rounds))
      progress.row(round, moments.error());
  }
  const bool right = moments.error() < 0.05;
  std::printf("The posterior %s the closed form.\n", right ? "matches" : "does not yet match");
  return right;
}

}  // namespace

int main(int argc, char** argv) { return run_workload(argc, argv, 50, run_chains); }
