// A Bayesian straight line, whose posterior is known: y = a + b x + noise, where a, b and the noise
// are all standard normal.
#pragma once

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include <jitkeep/jitkeep.h>

namespace jk = jitkeep;

/// Up to a constant, for each [a, b] on the last axis of `lines`.
inline jk::Tensor log_density(const jk::Tensor& lines, const jk::Tensor& x, const jk::Tensor& y) {
  const jk::Tensor errors =
      jk::matmul(lines, jk::stack({jk::broadcast_to(1.0F, x.shape()), x})) - y;
  return -0.5 * (jk::sum(errors * errors, -1) + jk::sum(lines * lines, -1));
}

struct Regression {
  Regression(int points, unsigned seed) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    const std::array line{normal(random), normal(random)};
    std::vector<float> xs;
    std::vector<float> ys;
    double cross = 0;
    std::array<double, 2> moments{};
    for (int point = 0; point < points; ++point) {
      const float u = xs.emplace_back(0.5F + normal(random));
      const float v = ys.emplace_back(line[0] + line[1] * u + normal(random));
      precision = {precision[0] + 1, precision[1] + u * u};
      moments = {moments[0] + v, moments[1] + u * v};
      cross += u;
    }
    x = jk::Array::copy_of(xs, {points});
    y = jk::Array::copy_of(ys, {points});
    const double determinant = precision[0] * precision[1] - cross * cross;
    for (const int i : {0, 1}) {
      mean.at(i) = (precision.at(1 - i) * moments.at(i) - cross * moments.at(1 - i)) / determinant;
      deviation.at(i) = std::sqrt(precision.at(1 - i) / determinant);
    }
  }

  jk::Array x;
  jk::Array y;

  // Of the posterior.
  std::array<double, 2> mean{};
  std::array<double, 2> deviation{};
  std::array<double, 2> precision{1, 1};  ///< The diagonal of its inverse covariance.
};
