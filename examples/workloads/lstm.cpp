// An LSTM learns to continue sine waves of unknown phase and frequency. The parameters and Adam's
// state go in and out as one value, and the step is a run-time scalar: one kernel serves every
// batch.
#include <cmath>
#include <random>

#include "adam.h"
#include "progress.h"

namespace {

constexpr int kSequence = 24;
constexpr int kHidden = 16;
constexpr int kBatch = 32;
constexpr int kBatchesInRow = 100;

/// `waves` is [time, batch, 1]. The network sees all but the last time, and must give that.
jk::Tensor squared_error(const Tensors& parameters, const jk::Tensor& waves) {
  const auto cell = [&](const std::pair<jk::Tensor, jk::Tensor>& state, const jk::Tensor& x) {
    const jk::Tensor gates =
        jk::matmul(jk::concatenate({x, state.first}, 1), parameters[0]) + parameters[1];
    const auto gate = [&](int i) {
      return jk::slice(gates, {{}, {i * kHidden, (i + 1) * kHidden}});
    };
    const jk::Tensor memory =
        jk::sigmoid(gate(0) + 1) * state.second + jk::sigmoid(gate(1)) * jk::tanh(gate(2));
    return std::tuple(std::pair(jk::sigmoid(gate(3)) * jk::tanh(memory), memory), std::tuple());
  };
  const jk::Tensor zeros = jk::broadcast_to(0.0F, {kBatch, kHidden});
  const auto [last, nothing] =
      jk::scan(cell, std::pair(zeros, zeros), jk::slice(waves, {{0, kSequence}}));
  return jk::mean(jk::pow(jk::matmul(last.first, parameters[2]) - jk::take(waves, -1, 0), 2));
}

jk::Array random_waves(std::mt19937& random) {
  std::vector<float> waves(std::size_t{kSequence + 1} * kBatch);
  for (int wave = 0; wave < kBatch; ++wave) {
    const double phase = std::uniform_real_distribution(0.0, 6.3)(random);
    const double frequency = std::uniform_real_distribution(0.2, 1.2)(random);
    for (int time = 0; time <= kSequence; ++time) {
      waves[time * kBatch + wave] = static_cast<float>(std::sin(phase + frequency * time));
    }
  }
  return jk::Array::copy_of(waves, {kSequence + 1, kBatch, 1});
}

bool train(int batches) {
  const auto learn = jk::jit("learn", [](const Training<jk::Tensor>& state, const jk::Tensor& waves,
                                         const jk::Tensor& step) {
    const auto [error, gradients] = jk::value_and_grad(squared_error)(std::get<0>(state), waves);
    return std::tuple(adam(state, gradients, step, 0.01), error);
  });
  auto state = start_training({{1 + kHidden, 4 * kHidden}, {4 * kHidden}, {kHidden, 1}}, 0.2F);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): each run should be the same.

  Progress progress("batch", "error");
  jk::Array error;
  for (int batch = 1; batch <= batches; ++batch) {
    std::tie(state, error) = learn(state, random_waves(random), jk::Array::scalar(batch));
    if (batch == 1 || batch % kBatchesInRow == 0 || batch == batches)
      progress.row(batch, error.item<float>());
  }
  const bool has_learned = error.item<float>() < 0.02;  // Repeating the last value would give 0.27.
  std::printf("The LSTM %s.\n", has_learned ? "has learned" : "has not yet learned");
  return has_learned;
}

}  // namespace

int main(int argc, char** argv) { return run_workload(argc, argv, 5000, train); }
