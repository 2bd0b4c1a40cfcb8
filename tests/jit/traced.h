#pragma once

#include <vector>

#include <jitkeep/ops.h>

#include "jit/graph/canonicalize.h"
#include "jit/trace/trace.h"

namespace jitkeep::test {

using Inputs = const std::vector<Tensor>&;
using Body = Tensor (*)(Inputs);

/// The canonical graph of a function of contiguous arrays.
inline Graph graph_of(Body body, const std::vector<Shape>& shapes, DType dtype = DType::f32) {
  Trace trace("test");
  std::vector<Tensor> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes)
    inputs.push_back(trace.argument({dtype, shape}, contiguous_strides(shape)));
  const Tensor result = body(inputs);
  Graph graph = trace.finish({&result, 1});
  canonicalize(graph);
  return graph;
}

inline Graph layer_graph() {
  const Body layer = [](Inputs in) {
    const Tensor h = tanh(matmul(in[0], in[1]) + in[2]);
    return sum(h * sigmoid(h), 1);
  };
  return graph_of(layer, {{100, 16}, {16, 16}, {16}});
}

}  // namespace jitkeep::test
