#include "jit/graph/graph.h"

#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <iterator>

namespace jitkeep {
namespace {

template <class T, class Shown = T>
std::string format_as(ByteView bytes) {
  std::vector<std::string> words;
  for (; bytes.size() >= sizeof(T); bytes.remove_prefix(sizeof(T))) {
    words.push_back(fmt::to_string(static_cast<Shown>(read_raw<T>(bytes))));
  }
  return fmt::to_string(fmt::join(words, ", "));
}

void print_region(const Region& region, const std::string& indent, std::string& text) {
  const auto out = std::back_inserter(text);
  NodeId id = 0;
  for (const Node& node : region.nodes) {
    fmt::format_to(out, "{}%{} = {}", indent, id++, info(node.op).name);
    if (!node.operands.empty()) fmt::format_to(out, "(%{})", fmt::join(node.operands, ", %"));
    if (!node.data.empty())
      fmt::format_to(out, "({})", format_elements(node.type.dtype, node.data));
    if (!node.attributes.empty()) fmt::format_to(out, " {{{}}}", fmt::join(node.attributes, ", "));
    if (!node.extents.empty()) fmt::format_to(out, " {}", to_string(node.extents));
    fmt::format_to(out, " : {}\n", node.regions.empty() ? to_string(node.type) : "");
    for (const Region& inner : node.regions) print_region(inner, indent + "  ", text);
  }
  fmt::format_to(out, "{}return %{}\n", indent, fmt::join(region.results, ", %"));
}

}  // namespace

std::size_t count_nodes(const Region& region) {
  std::size_t count = region.nodes.size();
  for (const Node& node : region.nodes) {
    for (const Region& inner : node.regions) count += count_nodes(inner);
  }
  return count;
}

double count_operations(const Region& region) {
  const auto value_of = [](const Extent& extent) {
    return static_cast<double>(extent.evaluate({}));
  };
  double count = 0;
  for (const Node& node : region.nodes) {
    const double terms =
        node.op == Op::matmul ? value_of(region.nodes[node.operands[0]].type.shape.back()) : 1;
    count += value_of(product_of(node.type.shape)) * terms;
    const double rounds = node.op == Op::scan ? value_of(node.extents[0]) : 1;
    for (const Region& inner : node.regions) count += rounds * count_operations(inner);
  }
  return count;
}

float rounded_to_odd(double x) {
  const auto nearest = static_cast<float>(x);
  auto bits = std::bit_cast<std::uint32_t>(nearest);
  if (std::abs(nearest) > std::abs(x)) --bits;
  return nearest == x ? nearest : std::bit_cast<float>(bits | 1U);
}

std::string format_elements(DType dtype, ByteView elements) {
  switch (dtype) {
    case DType::boolean: return format_as<bool>(elements);
    case DType::i32: return format_as<std::int32_t>(elements);
    case DType::i64: return format_as<std::int64_t>(elements);
    case DType::f32: return format_as<float>(elements);
    case DType::f16: return format_as<Float16, float>(elements);
    case DType::bf16: return format_as<BFloat16, float>(elements);
    case DType::f64: break;
  }
  return format_as<double>(elements);
}

std::string to_string(const Graph& graph) {
  std::string text;
  print_region(graph.main, "", text);
  return text;
}

}  // namespace jitkeep
