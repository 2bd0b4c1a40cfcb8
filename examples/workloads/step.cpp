// A leak that is none. A network is only evaluated at first. When training starts, its gradients
// and Adam's state are allocated: memory rises once, and stays. cachectl doctor tells that from a
// leak.
#include <thread>

#include "adam.h"
#include "progress.h"

namespace {

constexpr int kWidth = 1024;
constexpr int kBatch = 4;
constexpr auto kTimeToReadABatch = std::chrono::milliseconds(50);

/// The network is to give back its input.
jk::Tensor loss(const Tensors& parameters, const jk::Tensor& x) {
  return jk::mean(
      jk::pow(jk::matmul(jk::tanh(jk::matmul(x, parameters[0])), parameters[1]) - x, 2));
}

bool evaluate_then_train(int batches) {
  const auto normal = jk::jit(
      "normal", [](int seed, int rows) { return jk::random_normal(seed, {rows, kWidth}) / 32; });
  const auto zeros = jk::jit("zeros", [] { return jk::broadcast_to(0.0F, {kWidth, kWidth}); });
  const auto evaluate = jk::jit("evaluate", loss);
  const auto learn = jk::jit(
      "learn", [](const Training<jk::Tensor>& state, const jk::Tensor& x, const jk::Tensor& step) {
        return adam(state, jk::grad(loss)(std::get<0>(state), x), step, 1e-4);
      });
  Training<jk::Array> state{{normal(1, kWidth), normal(2, kWidth)}, {}, {}};
  auto& [parameters, means, squares] = state;
  const jk::Array x = normal(3, kBatch);
  const auto untrained = evaluate(parameters, x).item<float>();

  std::printf("Watch it with: cachectl doctor --pid %d\n", getpid());
  Progress progress("batch", "loss");
  float ratio = 1;
  for (int batch = 1, step = 0; batch <= batches; ++batch) {
    std::this_thread::sleep_for(kTimeToReadABatch);
    if (batch > batches / 3) {
      if (step == 0) means = squares = {zeros(), zeros()};
      state = learn(state, x, jk::Array::scalar(++step));
    }
    ratio = evaluate(parameters, x).item<float>() / untrained;
    if (batch % 30 == 0 || batch == batches) progress.row(batch, ratio);
  }
  std::printf("The network %s.\n", ratio < 0.5 ? "has learned" : "has not yet learned");
  return ratio < 0.5;
}

}  // namespace

int main(int argc, char** argv) { return run_workload(argc, argv, 450, evaluate_then_train); }
