#include "runtime/kernel_request.h"

#include <fmt/format.h>

#include <bit>

#include "runtime/signature.h"
#include "support/codec.h"
#include "support/text.h"

namespace jitkeep {
namespace {

// Readable keys are stored with every entry, so they list only so much.
constexpr std::size_t kMostListed = 16;
constexpr std::size_t kLongestText = 80;

std::string describe_text(std::string_view text) {
  if (text.size() <= kLongestText) return fmt::format("\"{}\"", text);
  return fmt::format("\"{}...\" ({})", text.substr(0, kLongestText), to_short_hex(digest_of(text)));
}

std::string describe(const detail::Argument& argument) {
  switch (argument.kind) {
    using enum detail::Argument::Kind;
    case boolean: return fmt::to_string(argument.bits != 0);
    case signed_integer: return fmt::to_string(static_cast<std::int64_t>(argument.bits));
    case unsigned_integer: return fmt::to_string(argument.bits);
    case real: return fmt::to_string(std::bit_cast<double>(argument.bits));
    case text: return describe_text({static_cast<const char*>(argument.pointer), argument.bits});
    case dims:
      return to_string(Dims(std::span(static_cast<const std::int64_t*>(argument.pointer),
                                      argument.bits / sizeof(std::int64_t))));
    case array: break;
  }
  const detail::ArrayData& data = array_in(argument);
  const std::string type = to_string(data.type());
  return data.is_contiguous() ? type : type + " with strides " + to_string(data.strides());
}

/// The others come and go with shapes and dtypes, which have fields of their own.
bool is_written_by_user(Op op) {
  return info(op).kind != OpKind::source && op != Op::broadcast && op != Op::reshape &&
         op != Op::convert;
}

void add_graph_fields(const Region& graph, std::vector<Field>& fields) {
  std::size_t constants = 0;
  std::size_t captures = 0;
  std::vector<std::string_view> operations;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::capture && captures < kMostListed) {
      fields.push_back({fmt::format("capture {}", captures++), to_string(node.type)});
    } else if (!node.data.empty() && constants < kMostListed) {
      fields.push_back(
          {fmt::format("constant {}", constants++), format_elements(node.type.dtype, node.data)});
    } else if (is_written_by_user(node.op) && operations.size() <= kMostListed) {
      operations.push_back(operations.size() < kMostListed ? info(node.op).name : "...");
    }
  }
  fields.push_back({"operations", fmt::format("[{}]", fmt::join(operations, " "))});
}

}  // namespace

KernelRequest::KernelRequest(const std::string& function, const detail::Call& call,
                             const Graph& graph, const std::string& salt)
    : function_(function),
      call_(call),
      graph_(graph),
      salt_(salt),
      encoded_(encode(graph)),
      digest_(digest_fields(
          {{"graph version", Graph::kVersion}, {"graph", encoded_}, {"salt", salt}})) {}

std::string KernelRequest::signature() const {
  std::vector<std::string> arguments;
  for (const detail::Argument& argument : call_.arguments) arguments.push_back(describe(argument));
  return fmt::format("({})", fmt::join(arguments, ", "));
}

std::string KernelRequest::title() const { return printable(function_ + signature()); }

std::vector<Field> KernelRequest::fields() const {
  std::vector<Field> fields;
  for (const detail::Argument& argument : call_.arguments) {
    fields.push_back({fmt::format("argument {}", fields.size()), describe(argument)});
  }
  add_graph_fields(graph_.main, fields);
  fields.push_back({"graph", to_short_hex(digest_of(encoded_)), /*derived=*/true});
  if (!salt_.empty()) fields.push_back({"salt", describe_text(salt_)});
  return fields;
}

}  // namespace jitkeep
