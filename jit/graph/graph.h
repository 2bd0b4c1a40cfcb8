#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "jit/graph/op.h"
#include "support/bytes.h"
#include "support/shape.h"

namespace jitkeep {

using NodeId = std::uint32_t;

/// One operation and its result. Broadcasts and conversions are nodes of their own.
struct Node {
  Op op = Op::splat;
  TensorType type;  ///< Negative lengths are reserved for symbolic ones.
  std::vector<NodeId> operands{};
  std::vector<std::int64_t> attributes{};
  Bytes data{};
  std::vector<std::uint32_t> regions{};  ///< Into Graph::regions, for loops and branches.

  static auto fields(auto& self) {
    return std::tie(self.op, self.type, self.operands, self.attributes, self.data, self.regions);
  }
  friend bool operator==(const Node&, const Node&) = default;
};

/// Operands come before their users.
struct Region {
  std::vector<Node> nodes;
  std::vector<NodeId> results;

  static auto fields(auto& self) { return std::tie(self.nodes, self.results); }
};

/// What a function computes for one signature. Its encoding is what keys hash and workers get.
struct Graph {
  /// Raise it when an encoded graph would come to mean something else.
  static constexpr std::string_view kVersion = "1";

  std::uint32_t argument_count = 0;  ///< Arrays of the call, used or not.
  Region main;
  std::vector<Region> regions;

  static auto fields(auto& self) { return std::tie(self.argument_count, self.main, self.regions); }
};

/// The bytes of one element.
Bytes element_bytes(DType dtype, auto value) {
  const auto bytes_of = [](auto element) {
    return Bytes(reinterpret_cast<const char*>(&element), sizeof element);
  };
  switch (dtype) {
    case DType::boolean: return bytes_of(value != 0);
    case DType::i32: return bytes_of(static_cast<std::int32_t>(value));
    case DType::i64: return bytes_of(static_cast<std::int64_t>(value));
    case DType::f32: return bytes_of(static_cast<float>(value));
    case DType::f64: break;
  }
  return bytes_of(static_cast<double>(value));
}

/// Elements as text that tells any two apart, but for the payloads of NaNs: "2, -0.5".
std::string format_elements(DType dtype, ByteView elements);

/// One line for each node: "%2 = add(%0, %1) : f32[3]".
std::string to_string(const Graph& graph);

}  // namespace jitkeep
