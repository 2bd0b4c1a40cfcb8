#include "jit/trace/trace.h"

#include <utility>

#include <jitkeep/detail/function.h>

#include "jit/trace/operation.h"
#include "support/text.h"

namespace jitkeep {
namespace {

constinit thread_local Trace* current_trace = nullptr;

constexpr std::size_t kUsualNodes = 16;

}  // namespace

Trace::Trace(const std::string& function)
    : function_(std::make_shared<const std::string>(function)),
      outer_(std::exchange(current_trace, this)) {
  graph_.main.nodes.reserve(kUsualNodes);
}

Trace::~Trace() { current_trace = outer_; }

Trace* Trace::current() { return current_trace; }

Tensor Trace::argument(const TensorType& type, const Strides& strides) {
  Node node{.op = Op::argument, .type = type};
  node.attributes.reserve(1 + strides.size());
  node.attributes.push_back(graph_.argument_count++);
  node.attributes.insert(node.attributes.end(), strides.begin(), strides.end());
  return add(std::move(node));
}

Tensor Trace::add(Node node) {
  // Nothing goes into an empty tensor, so no later pass has to think of loops that never run.
  if (element_count(node.type.shape) == 0) {
    node = {.op = Op::splat, .type = node.type, .data = element_bytes(node.type.dtype, 0)};
  }
  Tensor tensor;
  tensor.trace_ = function_;
  tensor.node_ = static_cast<NodeId>(graph_.main.nodes.size());
  tensor.dtype_ = node.type.dtype;
  tensor.shape_ = node.type.shape;
  graph_.main.nodes.push_back(std::move(node));
  return tensor;
}

Graph Trace::finish(std::span<const Tensor> results) {
  for (const Tensor& result : results) {
    const Operation checked("return", {result});
    graph_.main.results.push_back(id_of(result));
  }
  return std::exchange(graph_, {});
}

std::string Trace::location() const {
  std::string path = *function_;
  for (const std::string_view inner : inlined_) path.append(" > ").append(inner);
  return printable(path);
}

detail::InlinedCall::InlinedCall(const std::string& function) : trace_(Trace::current()) {
  if (trace_ != nullptr) trace_->enter(function);
}

detail::InlinedCall::~InlinedCall() {
  if (trace_ != nullptr) trace_->leave();
}

}  // namespace jitkeep
