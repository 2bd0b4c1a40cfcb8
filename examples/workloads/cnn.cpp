// A small CNN learns which way the stripes in a noisy image run. The batch size, height and width
// change with every batch. Those axes are dynamic, so one kernel serves them all.
#include <cmath>
#include <numbers>
#include <random>

#include "adam.h"
#include "progress.h"

namespace {

constexpr int kClasses = 4;
constexpr int kBatchesInEpoch = 200;

/// Gives the cross entropy, and the share of right answers.
auto loss_and_accuracy(const Tensors& parameters, const jk::Tensor& images,
                       const jk::Tensor& labels) {
  const auto layer = [&](const jk::Tensor& x, int first) {
    return jk::maximum(jk::conv2d(x, parameters[first], {.padding = 1}) + parameters[first + 1], 0);
  };
  const jk::Tensor features = jk::mean(layer(jk::max_pool(layer(images, 0), 2), 2), {1, 2});
  const jk::Tensor logits = jk::matmul(features, parameters[4]);
  const jk::Tensor is_label = jk::reshape(labels, {-1, 1}) == jk::iota(kClasses);
  const jk::Tensor loss = jk::logsumexp(logits, 1) - jk::sum(jk::where(is_label, logits, 0), 1);
  return std::tuple(jk::mean(loss), jk::mean(jk::argmax(logits, 1) == labels));
}

/// Images and their labels.
std::pair<jk::Array, jk::Array> random_stripes(std::mt19937& random, int count, int height,
                                               int width) {
  std::vector<float> pixels;
  std::vector<int> labels;
  std::uniform_real_distribution noise(-2.0, 2.0);
  for (int image = 0; image < count; ++image) {
    const double angle = std::numbers::pi * labels.emplace_back(random() % kClasses) / kClasses;
    const double phase = 2 * noise(random);
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        const double stripe = std::sin(phase + 1.3 * (x * std::cos(angle) + y * std::sin(angle)));
        pixels.push_back(static_cast<float>(stripe + noise(random)));
      }
    }
  }
  return {jk::Array::copy_of(pixels, {count, height, width, 1}),
          jk::Array::copy_of(labels, {count})};
}

bool train(int epochs) {
  const auto learn =
      jk::jit("learn", [](const Training<jk::Tensor>& state, const jk::Tensor& images,
                          const jk::Tensor& labels, const jk::Tensor& step) {
        const auto [metrics, gradients] =
            jk::value_and_grad(loss_and_accuracy)(std::get<0>(state), images, labels);
        return std::tuple(adam(state, gradients, step, 0.01), std::get<1>(metrics));
      });
  auto state = start_training({{3, 3, 1, 8}, {8}, {3, 3, 8, 16}, {16}, {16, kClasses}}, 0.2F);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): each run should be the same.

  Progress progress("epoch", "accuracy");
  double accuracy = 0;
  for (int epoch = 1, step = 1; epoch <= epochs; ++epoch) {
    accuracy = 0;
    for (int batch = 0; batch < kBatchesInEpoch; ++batch, ++step) {
      // Each batch of an epoch has another shape.
      const auto [images, labels] =
          random_stripes(random, 8 + batch % 20, 12 + batch % 13, 14 + batch % 11);
      jk::Array share;
      std::tie(state, share) = learn(state, jk::dynamic(images, {0, 1, 2}), jk::dynamic(labels, 0),
                                     jk::Array::scalar(step));
      accuracy += share.item<double>() / kBatchesInEpoch;
    }
    progress.row(epoch, accuracy);
  }
  const bool has_learned = accuracy > 0.9;
  std::printf("The CNN %s.\n", has_learned ? "has learned" : "has not yet learned");
  return has_learned;
}

}  // namespace

int main(int argc, char** argv) { return run_workload(argc, argv, 20, train); }
