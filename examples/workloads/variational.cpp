// Variational inference on 32 threads, each with a batch of its own, and a shorter last one. Every
// call makes a fresh closure over its batch. Kernels are found by content, so all of them share
// two.
#include <algorithm>
#include <future>

#include "adam.h"
#include "progress.h"
#include "regression.h"

namespace {

constexpr int kThreads = 32;
constexpr int kStepsInRound = 100;
constexpr int kParticles = 16;

/// The guide is a normal for each coefficient: its means, and the logarithms of its deviations.
jk::Tensor negative_elbo(const Tensors& guide, const Regression& batch, const jk::Tensor& key) {
  const jk::Tensor lines = guide[0] + jk::exp(guide[1]) * jk::random_normal(key, {kParticles, 2});
  return -jk::mean(log_density(lines, jk::constant(batch.x), jk::constant(batch.y))) -
         jk::sum(guide[1]);
}

Training<jk::Array> fit(const Training<jk::Array>& start, const Regression& batch, int round) {
  const auto steps = jk::jit("fit", [&batch](const Training<jk::Tensor>& first,
                                             const jk::Tensor& done, const jk::Tensor& rate) {
    const auto step = [&](const jk::Tensor& i, const Training<jk::Tensor>& state) {
      const jk::Tensor count = done + i + 1;
      const Tensors gradients =
          jk::grad(negative_elbo)(std::get<0>(state), batch, jk::fold_in(1, count));
      return adam(state, gradients, count, rate);
    };
    return jk::fori_loop(0, kStepsInRound, step, first);
  });
  return steps(start, jk::Array::scalar(round * kStepsInRound),
               jk::Array::scalar(0.2F / static_cast<float>(1 + round)));
}

/// The best guide has the posterior's means, and its precisions. This is in the guide's deviations.
double error_of(const std::vector<jk::Array>& guide, const Regression& batch) {
  double worst = 0;
  for (const int i : {0, 1}) {
    const double best = 1 / std::sqrt(batch.precision.at(i));
    worst = std::max({worst, std::abs(guide[0].values<float>()[i] - batch.mean.at(i)) / best,
                      std::abs(std::exp(guide[1].values<float>()[i]) - best) / best});
  }
  return worst;
}

bool infer(int rounds) {
  std::vector<Regression> batches;
  for (unsigned i = 1; i <= kThreads; ++i) batches.emplace_back(i < kThreads ? 64 : 37, i);
  std::vector states(kThreads, start_training({{2}, {2}}, 0));

  Progress progress("round", "worst_error");
  double worst = 0;
  for (int round = 0; round < rounds; ++round) {
    std::vector<std::future<Training<jk::Array>>> threads(kThreads);
    for (int i = 0; i < kThreads; ++i)
      threads[i] = std::async(std::launch::async, fit, states[i], batches[i], round);
    worst = 0;
    for (int i = 0; i < kThreads; ++i) {
      states[i] = threads[i].get();
      worst = std::max(error_of(std::get<0>(states[i]), batches[i]), worst);
    }
    if (round == 0 || (round + 1) % 20 == 0 || round + 1 == rounds) progress.row(round + 1, worst);
  }
  const bool right = worst < 0.15;
  std::printf("The %d posteriors %s the closed form.\n", kThreads,
              right ? "match" : "do not yet match");
  return right;
}

}  // namespace

int main(int argc, char** argv) { return run_workload(argc, argv, 200, infer); }
