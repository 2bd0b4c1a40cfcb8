#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/tensor.h>

#include "jit/graph/graph.h"

namespace jitkeep {

/// Records the operations of one run of a function. While it lives it is its thread's current
/// trace, so threads share nothing, and a trace may start inside another.
class Trace {
 public:
  explicit Trace(const std::string& function);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Null if this thread is not tracing.
  static Trace* current();

  /// The function that made the tensor; null for a placeholder.
  static const std::string* maker_of(const Tensor& tensor) { return tensor.trace_.get(); }

  bool made(const Tensor& tensor) const { return tensor.trace_ == function_; }

  /// The tensor must be of the trace that is asked about it.
  static NodeId id_of(const Tensor& tensor) { return tensor.node_; }
  const Node& node_of(const Tensor& tensor) const { return graph_.main.nodes[tensor.node_]; }

  /// The next array of the call.
  Tensor argument(const TensorType& type, const Strides& strides);

  /// The node must be well typed.
  Tensor add(Node node);

  /// The graph as it was written. The trace is empty afterwards.
  Graph finish(std::span<const Tensor> results);

  /// The function and those that are being inlined into it: "outer > inner".
  std::string location() const;
  void enter(std::string_view inlined) { inlined_.push_back(inlined); }
  void leave() { inlined_.pop_back(); }

 private:
  std::shared_ptr<const std::string> function_;
  std::vector<std::string_view> inlined_;
  Graph graph_;
  Trace* outer_;
};

}  // namespace jitkeep
