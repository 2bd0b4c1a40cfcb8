// Kingma and Ba's optimiser, over a vector of f32 parameters.
#pragma once

#include <tuple>
#include <vector>

#include <jitkeep/jitkeep.h>

namespace jk = jitkeep;

using Tensors = std::vector<jk::Tensor>;

/// The parameters, then the running means of their gradients and of the squares of those.
template <class T>
using Training = std::tuple<std::vector<T>, std::vector<T>, std::vector<T>>;

/// Normal parameters of these shapes, with that deviation.
inline Training<jk::Array> start_training(const std::vector<jk::Shape>& shapes, float scale) {
  return jk::jit("start", [&] {
    Training<jk::Tensor> state;
    auto& [parameters, means, squares] = state;
    for (const jk::Shape& shape : shapes) {
      parameters.push_back(scale * jk::random_normal(parameters.size(), shape));
      means.push_back(jk::broadcast_to(0.0F, shape));
    }
    squares = means;
    return state;
  })();
}

/// `step` counts from 1.
inline Training<jk::Tensor> adam(Training<jk::Tensor> state, const Tensors& gradients,
                                 const jk::Tensor& step, const jk::Operand& rate) {
  auto& [parameters, means, squares] = state;
  const jk::Tensor t = step.astype(jk::DType::f32);
  const jk::Tensor unbiased_rate = rate * jk::sqrt(1 - jk::pow(0.999, t)) / (1 - jk::pow(0.9, t));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    means[i] = 0.9 * means[i] + 0.1 * gradients[i];
    squares[i] = 0.999 * squares[i] + 0.001 * gradients[i] * gradients[i];
    parameters[i] -= unbiased_rate * means[i] / (jk::sqrt(squares[i]) + 1e-8);
  }
  return state;
}
