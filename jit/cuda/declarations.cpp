#include "jit/cuda/declarations.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace jitkeep {
namespace {

Tokens tokens_before(Tokens tokens, std::string_view end) {
  return {tokens.begin(), std::ranges::find(tokens, end)};
}

/// The name in "namespace a::b {", if that is what the tokens end with.
std::string namespace_opened_by(Tokens before_brace) {
  auto name = before_brace.end();
  while (name != before_brace.begin() && name[-1] != "namespace" &&
         (is_word(name[-1]) || name[-1] == ":")) {
    --name;
  }
  if (name == before_brace.begin() || name[-1] != "namespace") return {};
  return fmt::to_string(fmt::join(name, before_brace.end(), ""));
}

}  // namespace

Declarations::Declarations(std::string_view code, const std::vector<std::string>& options) {
  for (const std::string& option : options) {
    if (option.starts_with("-D")) macros_.insert(option.substr(2, option.find_first_of("=(") - 2));
  }
  read(code);
}

std::optional<KernelParameters> Declarations::parameters_of(const std::string& kernel) const {
  const auto [first, end] = kernels_.equal_range(kernel);
  if (first == end || macros_make_kernels_ || macros_.contains(kernel)) return std::nullopt;
  KernelParameters agreed = first->second;
  for (auto other = first; other != end; ++other) {
    if (other->second.size() != agreed.size()) return std::nullopt;
    for (std::size_t i = 0; i < agreed.size(); ++i) {
      const KernelParameter& parameter = other->second[i];
      if (parameter.type != agreed[i].type || parameter.is_built_in != agreed[i].is_built_in)
        agreed[i] = {};
      if (uses_a_macro(parameter)) agreed[i] = {.type = {}, .text = agreed[i].text};
    }
  }
  return agreed;
}

void Declarations::read(std::string_view code) {
  const std::vector<std::string_view> all = tokens_of(code);
  const Tokens tokens = all;
  std::vector<std::string> scopes{""};  // The namespace inside each open brace.
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == "#") {
      const Tokens directive = tokens_before(tokens.subspan(at), "\n");
      if (directive.size() > 2 && directive[1] == "define") macros_.emplace(directive[2]);
      if (std::ranges::count(directive, "__global__") > 0) macros_make_kernels_ = true;
      at += directive.size();
    } else if (tokens[at] == "__global__") {
      read_kernel(tokens_before(tokens.subspan(at + 1), ";"));
    } else if (tokens[at] == "{") {
      const std::string name = namespace_opened_by(tokens.first(at));
      const std::string& outer = scopes.back();
      scopes.push_back(
          fmt::format("{}{}{}", outer, outer.empty() || name.empty() ? "" : "::", name));
      if (!name.empty()) namespaces_.insert(scopes.back());
    } else if (tokens[at] == "}" && scopes.size() > 1) {
      scopes.pop_back();
    }
  }
}

// Its name stands before the last brackets: others belong to `__launch_bounds__` and the like.
void Declarations::read_kernel(Tokens after_global) {
  const Tokens head = tokens_before(after_global, "{");
  std::string_view name;
  Tokens list;
  for (Tokens rest = head; !rest.empty();) {
    const std::size_t open = find_outside_brackets(rest, "(");
    if (open == rest.size()) break;
    const std::size_t length = find_outside_brackets(rest.subspan(open + 1), ")");
    name = open > 0 ? rest[open - 1] : "";
    list = rest.subspan(open + 1, length);
    rest = rest.subspan(std::min(open + length + 2, rest.size()));
  }
  KernelParameters parameters;
  if (list.size() != 1 || list[0] != "void") {
    for (const Tokens item : split_list(list)) parameters.push_back(KernelParameter::parse(item));
  }
  // With a directive among them, not even their positions are known.
  if (std::ranges::count(head, "#") > 0) std::ranges::fill(parameters, KernelParameter());
  kernels_.emplace(name, std::move(parameters));
}

bool Declarations::uses_a_macro(const KernelParameter& parameter) const {
  return std::ranges::any_of(tokens_of(parameter.text),
                             [this](std::string_view word) { return macros_.contains(word); });
}

}  // namespace jitkeep
