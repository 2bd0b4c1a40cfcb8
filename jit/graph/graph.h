#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "jit/graph/extent.h"
#include "jit/graph/op.h"
#include "support/bytes.h"
#include "support/shape.h"

namespace jitkeep {

using NodeId = std::uint32_t;

struct Node;

/// Operands come before their users.
struct Region {
  std::vector<Node> nodes;
  std::vector<NodeId> results;

  static auto fields(auto& self) { return std::tie(self.nodes, self.results); }
  bool operator==(const Region& other) const;
};

/// One operation and its result. Broadcasts and conversions are nodes of their own.
struct Node {
  Op op = Op::splat;
  NodeType type{};
  std::vector<NodeId> operands{};
  std::vector<std::int64_t> attributes{};
  Extents extents{};
  Bytes data{};
  std::vector<Region> regions{};  ///< They see nothing but the operands, through parameters.

  static auto fields(auto& self) {
    return std::tie(self.op, self.type, self.operands, self.attributes, self.extents, self.data,
                    self.regions);
  }
  friend bool operator==(const Node&, const Node&) = default;
};

inline bool Region::operator==(const Region& other) const { return fields(*this) == fields(other); }

/// How the operands of a loop or branch divide. After the leading and the scanned come the free
/// ones, which its regions see whole. A loop's region gives the next carries, then what is stacked.
struct Roles {
  explicit Roles(std::size_t leading_count, std::size_t scanned_count = 0, bool reverse = false)
      : leading(leading_count), scanned(scanned_count), backwards(reverse) {}
  explicit Roles(const Node& control)
      : Roles(control.attributes[0], control.attributes[1], control.attributes[2] != 0) {}

  std::size_t first_free() const { return leading + scanned; }
  std::vector<std::int64_t> attributes() const {
    return {static_cast<std::int64_t>(leading), static_cast<std::int64_t>(scanned),
            backwards ? 1 : 0};
  }

  std::size_t leading;  ///< A loop's carries, or a branch's predicate.
  std::size_t scanned;  ///< Each round sees one slice of these.
  bool backwards;
};

inline std::size_t carries_of(const Node& control) {
  return control.op == Op::cond ? 0 : Roles(control).leading;
}

/// What a function computes for one signature. Its encoding is what keys hash and workers get.
struct Graph {
  /// Raise it when an encoded graph would come to mean something else.
  static constexpr std::string_view kVersion = "2";

  std::uint32_t argument_count = 0;  ///< Arrays of the call, used or not.
  std::uint32_t symbol_count = 0;    ///< Their dynamic axes.
  Region main;

  static auto fields(auto& self) {
    return std::tie(self.argument_count, self.symbol_count, self.main);
  }
};

/// With those of the regions in it.
std::size_t count_nodes(const Region& region);
/// On single elements, roughly. No length may be dynamic. A `while_loop` counts as one round.
double count_operations(const Region& region);

/// Rounds towards zero, and sets the last bit if that lost anything. Rounding the result to a half
/// then gives what rounding `x` would.
float rounded_to_odd(double x);

/// The bytes of one element.
Bytes element_bytes(DType dtype, auto value) {
  const auto bytes_of = [](auto element) { return Bytes(raw_bytes(element)); };
  switch (dtype) {
    case DType::boolean: return bytes_of(value != 0);
    case DType::i32: return bytes_of(static_cast<std::int32_t>(value));
    case DType::i64: return bytes_of(static_cast<std::int64_t>(value));
    case DType::f32: return bytes_of(static_cast<float>(value));
    case DType::f16: return bytes_of(Float16(rounded_to_odd(static_cast<double>(value))));
    case DType::bf16: return bytes_of(BFloat16(static_cast<float>(value)));
    case DType::f64: break;
  }
  return bytes_of(static_cast<double>(value));
}

/// Elements as text that tells any two apart, but for the payloads of NaNs: "2, -0.5".
std::string format_elements(DType dtype, ByteView elements);

/// One line for each node: "%2 = add(%0, %1) : f32[3]".
std::string to_string(const Graph& graph);

}  // namespace jitkeep
