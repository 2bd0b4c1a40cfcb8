#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <jitkeep/tensor.h>

#include "jit/graph/graph.h"
#include "jit/trace/condition.h"
#include "support/non_copyable.h"

namespace jitkeep {

using TensorList = std::vector<Tensor>;

/// Records the operations of one run of a function. While it lives it is its thread's current
/// trace, so threads share nothing, and a trace may start inside another.
///
/// The body of a loop or branch is a scope of its own. A tensor from outside becomes a parameter of
/// it when it is used there, so each region of the graph stands alone.
class Trace : NonCopyable {
 public:
  static constexpr std::size_t kMostNodes = std::size_t{1} << 20U;
  static constexpr std::size_t kDeepestNesting = 64;

  explicit Trace(const std::string& function);
  ~Trace();

  /// Null if this thread is not tracing.
  static Trace* current();

  /// The function that made the tensor; null for a placeholder.
  static const std::string* maker_of(const Tensor& tensor) { return tensor.trace_.get(); }

  bool made(const Tensor& tensor) const { return tensor.trace_ == function_; }

  // A tensor that is passed below must be of this trace, and but for the first, in scope.
  bool is_in_scope(const Tensor& tensor) const;
  const Node& node_of(const Tensor& tensor) const;

  /// Its number in the innermost scope.
  NodeId use(const Tensor& tensor);

  // The nodes of the innermost scope. They never move.
  Node& node_at(NodeId id) { return scopes_.back().nodes[id]; }
  Tensor tensor_at(NodeId id) { return tensor_in(scopes_.back(), id); }
  NodeId next_id() const { return static_cast<NodeId>(scopes_.back().nodes.size()); }

  /// The node must be well typed.
  Tensor add(Node node) {
    return tensor_in(scopes_.back(), append(scopes_.back(), std::move(node)));
  }

  /// As that, for a node whose regions were not just recorded, and so are not counted yet.
  Tensor add_copy(Node node);

  /// The next array of the call. Bit i of `dynamic_axes` gives axis i the next symbol.
  Tensor argument(const TensorType& type, const Strides& strides, unsigned dynamic_axes = 0);
  Tensor capture(const TensorType& type, std::size_t position);

  /// Traces the body of a loop or branch, which gets a parameter of each type. They stand for the
  /// first of `operands`; whatever else it uses from outside is appended to those.
  Region record(std::vector<NodeId>& operands, std::span<const NodeType> parameters,
                const Extent& trips, const std::function<TensorList(TensorList)>& body);

  /// Of the loops that are being recorded.
  Extents dynamic_trip_counts() const;

  /// Throws ErrorCode::outside_trace for a dynamic length that is not of the current trace.
  static Extent extent_of(const Length& length);
  static Length length_of(const Extent& extent);

  static bool is_weak(const Tensor& tensor) { return tensor.is_weak_; }
  static Tensor with_weakness(Tensor tensor, bool weak) {
    tensor.is_weak_ = weak;
    return tensor;
  }

  Conditions& conditions() { return conditions_; }

  /// The graph as it was written. The trace is empty afterwards.
  Graph finish(std::span<const Tensor> results);

  /// The function and those that are being inlined into it: "outer > inner".
  std::string location() const;
  void enter(std::string_view inlined) { inlined_.push_back(inlined); }
  void leave() { inlined_.pop_back(); }

 private:
  struct Scope {
    std::uint32_t serial = 0;
    std::vector<NodeId>* operands = nullptr;  ///< Of its loop or branch, in the scope around it.
    Extent trips = 1;                         ///< Of a scan.
    std::deque<Node> nodes{};
    std::unordered_map<NodeId, NodeId> imported{};
  };

  std::size_t depth_of(const Tensor& tensor) const;
  NodeId append(Scope& scope, Node node);
  Tensor tensor_in(const Scope& scope, NodeId id);
  Region take_region(std::span<const Tensor> results);

  std::shared_ptr<const std::string> function_;
  std::vector<std::string_view> inlined_;
  std::deque<Scope> scopes_;  ///< The function's comes first.
  std::uint32_t last_scope_ = 0;
  std::size_t node_count_ = 0;
  std::uint32_t argument_count_ = 0;
  std::uint32_t symbol_count_ = 0;
  std::map<Extent, std::int64_t> handles_;  ///< Of dynamic Lengths; unique in the process.
  std::unordered_map<std::int64_t, const Extent*> by_handle_;
  Conditions conditions_;
  Trace* outer_;
};

}  // namespace jitkeep
