#include "jit/graph/graph.h"

#include <fmt/format.h>

#include <iterator>

namespace jitkeep {
namespace {

template <class T>
std::string format_as(ByteView bytes) {
  std::vector<std::string> words;
  for (; bytes.size() >= sizeof(T); bytes.remove_prefix(sizeof(T))) {
    T element{};
    bytes.copy(reinterpret_cast<char*>(&element), sizeof element);
    words.push_back(fmt::to_string(element));
  }
  return fmt::to_string(fmt::join(words, ", "));
}

}  // namespace

std::string format_elements(DType dtype, ByteView elements) {
  switch (dtype) {
    case DType::boolean: return format_as<bool>(elements);
    case DType::i32: return format_as<std::int32_t>(elements);
    case DType::i64: return format_as<std::int64_t>(elements);
    case DType::f32: return format_as<float>(elements);
    case DType::f64: break;
  }
  return format_as<double>(elements);
}

std::string to_string(const Graph& graph) {
  std::string text;
  const auto out = std::back_inserter(text);
  NodeId id = 0;
  for (const Node& node : graph.main.nodes) {
    fmt::format_to(out, "%{} = {}", id++, info(node.op).name);
    if (!node.operands.empty()) fmt::format_to(out, "(%{})", fmt::join(node.operands, ", %"));
    if (!node.data.empty())
      fmt::format_to(out, "({})", format_elements(node.type.dtype, node.data));
    if (!node.attributes.empty()) fmt::format_to(out, " {{{}}}", fmt::join(node.attributes, ", "));
    fmt::format_to(out, " : {}\n", to_string(node.type));
  }
  fmt::format_to(out, "return %{}\n", fmt::join(graph.main.results, ", %"));
  return text;
}

}  // namespace jitkeep
