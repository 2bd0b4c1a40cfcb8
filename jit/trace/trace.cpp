#include "jit/trace/trace.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include <jitkeep/detail/function.h>

#include "jit/trace/operation.h"
#include "support/fail.h"
#include "support/memory/slab.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

constinit thread_local Trace* current_trace = nullptr;
constinit std::atomic<std::int64_t> last_length_handle = 0;

/// Keeps the recursion over an Extent shallow, and products of them small.
constexpr std::size_t kHeaviestLength = 100;

/// These take some 4 MiB in small blocks, which malloc would keep.
constexpr std::size_t kNodesWorthReturning = 16'384;

}  // namespace

Trace::Trace(const std::string& function)
    : function_(std::make_shared<const std::string>(function)),
      scopes_(1),
      outer_(std::exchange(current_trace, this)) {}

Trace::~Trace() {
  current_trace = outer_;
  if (node_count_ < kNodesWorthReturning) return;
  scopes_.clear();  // A trace that failed still has its nodes.
  return_free_memory();
}

Trace* Trace::current() { return current_trace; }

std::size_t Trace::depth_of(const Tensor& tensor) const {
  return std::ranges::find(scopes_, tensor.scope_, &Scope::serial) - scopes_.begin();
}

bool Trace::is_in_scope(const Tensor& tensor) const { return depth_of(tensor) < scopes_.size(); }

const Node& Trace::node_of(const Tensor& tensor) const {
  return scopes_[depth_of(tensor)].nodes[tensor.node_];
}

NodeId Trace::use(const Tensor& tensor) {
  NodeId id = tensor.node_;
  for (std::size_t depth = depth_of(tensor) + 1; depth < scopes_.size(); ++depth) {
    Scope& scope = scopes_[depth];
    if (!scope.imported.contains(id)) {
      const Node& outside = scopes_[depth - 1].nodes[id];
      if (outside.op == Op::splat) {  // A copy can be fused.
        scope.imported[id] = append(scope, outside);
      } else {
        scope.imported[id] = append(scope, {.op = Op::parameter,
                                            .type = outside.type,
                                            .attributes = {std::ssize(*scope.operands)}});
        scope.operands->push_back(id);
      }
    }
    id = scope.imported[id];
  }
  return id;
}

NodeId Trace::append(Scope& scope, Node node) {
  if (++node_count_ > kMostNodes) {
    fail(ErrorCode::graph_too_large,
         "{}: its graph has more than {} nodes. An ordinary loop is unrolled as it is traced; "
         "write it with fori_loop, scan or while_loop, which stay loops",
         location(), format_count(kMostNodes));
  }
  // Nothing goes into an empty tensor, so no later pass has to think of it.
  if (node.type.is_empty()) {
    node = {.op = Op::splat, .type = node.type, .data = element_bytes(node.type.dtype, 0)};
  }
  scope.nodes.push_back(std::move(node));
  return static_cast<NodeId>(scope.nodes.size() - 1);
}

Tensor Trace::add_copy(Node node) {
  for (const Region& region : node.regions) node_count_ += count_nodes(region);
  return add(std::move(node));
}

Tensor Trace::tensor_in(const Scope& scope, NodeId id) {
  Tensor tensor;
  tensor.trace_ = function_;
  tensor.node_ = id;
  tensor.scope_ = scope.serial;
  tensor.dtype_ = scope.nodes[id].type.dtype;
  for (const Extent& extent : scope.nodes[id].type.shape)
    tensor.shape_.push_back(length_of(extent));
  return tensor;
}

Tensor Trace::argument(const TensorType& type, const Strides& strides, unsigned dynamic_axes) {
  Node node{.op = Op::argument, .type = {type.dtype}, .attributes = {argument_count_++}};
  node.type.shape.reserve(type.shape.size());
  for (const std::int64_t length : type.shape) {
    const bool dynamic = (dynamic_axes >> node.type.shape.size() & 1U) != 0;
    node.type.shape.push_back(dynamic ? Extent::symbol(symbol_count_++) : length);
  }
  node.extents = dynamic_axes != 0 ? contiguous_strides(node.type.shape)
                                   : Extents(strides.begin(), strides.end());
  return add(std::move(node));
}

Tensor Trace::capture(const TensorType& type, std::size_t position) {
  Node node{.op = Op::capture,
            .type = {type.dtype, Extents(type.shape.begin(), type.shape.end())},
            .attributes = {static_cast<std::int64_t>(position)}};
  return tensor_in(scopes_.front(), append(scopes_.front(), std::move(node)));
}

Region Trace::record(std::vector<NodeId>& operands, std::span<const NodeType> parameters,
                     const Extent& trips, const std::function<TensorList(TensorList)>& body) {
  if (scopes_.size() > kDeepestNesting) {
    fail(ErrorCode::graph_too_large, "{}: its loops and branches nest more than {} deep",
         location(), kDeepestNesting);
  }
  scopes_.push_back({.serial = ++last_scope_, .operands = &operands, .trips = trips});
  const auto close = [](std::deque<Scope>* scopes) { scopes->pop_back(); };
  const std::unique_ptr<std::deque<Scope>, decltype(close)> open(&scopes_);

  TensorList inputs;
  for (const NodeType& type : parameters) {
    inputs.push_back(add({.op = Op::parameter, .type = type, .attributes = {std::ssize(inputs)}}));
  }
  return take_region(body(std::move(inputs)));
}

Extents Trace::dynamic_trip_counts() const {
  Extents counts;
  for (const Scope& scope : scopes_) {
    if (!scope.trips.fixed()) counts.push_back(scope.trips);
  }
  return counts;
}

Region Trace::take_region(std::span<const Tensor> results) {
  Region region;
  for (const Tensor& result : results) {
    const Operation checked("return", {result});
    region.results.push_back(use(result));
  }
  std::deque<Node> nodes = std::exchange(scopes_.back().nodes, {});
  region.nodes.assign(std::move_iterator(nodes.begin()), std::move_iterator(nodes.end()));
  return region;
}

Graph Trace::finish(std::span<const Tensor> results) {
  return {.argument_count = argument_count_,
          .symbol_count = symbol_count_,
          .main = take_region(results)};
}

Extent Trace::extent_of(const Length& length) {
  if (!length.is_dynamic()) return length.value_;
  if (current_trace == nullptr || !current_trace->by_handle_.contains(length.value_)) {
    fail(ErrorCode::outside_trace,
         "a dynamic length was used outside its trace; it serves only the call that made it");
  }
  return *current_trace->by_handle_[length.value_];
}

Length Trace::length_of(const Extent& extent) {
  if (const auto fixed = extent.fixed()) return *fixed;
  if (extent.weight() > kHeaviestLength) {
    fail(ErrorCode::graph_too_large,
         "{}: a dynamic length has become a formula of over {} parts, as when that many dynamic "
         "axes are joined, or one is cut again and again; join the arrays before the call, or "
         "leave their axes static",
         current_trace->location(), kHeaviestLength);
  }
  const auto [known, fresh] = current_trace->handles_.try_emplace(extent);
  if (fresh) {
    known->second = ++last_length_handle;
    current_trace->by_handle_[known->second] = &known->first;
  }
  Length length = known->second;
  length.dynamic_ = true;
  return length;
}

std::string Trace::location() const {
  std::string path = *function_;
  for (const std::string_view inner : inlined_) path.append(" > ").append(inner);
  return printable(path);
}

Length operator+(const Length& a, const Length& b) {
  return Trace::length_of(Trace::extent_of(a) + Trace::extent_of(b));
}

Length operator-(const Length& a, const Length& b) {
  return Trace::length_of(Trace::extent_of(a) - Trace::extent_of(b));
}

Length operator*(const Length& a, const Length& b) {
  return Trace::length_of(Trace::extent_of(a) * Trace::extent_of(b));
}

detail::InlinedCall::InlinedCall(const std::string& function) : trace_(Trace::current()) {
  if (trace_ != nullptr) trace_->enter(function);
}

detail::InlinedCall::~InlinedCall() {
  if (trace_ != nullptr) trace_->leave();
}

}  // namespace jitkeep
