#include "jit/cuda/parameter.h"

#include <algorithm>
#include <array>
#include <optional>

namespace jitkeep {
namespace {

using Scalar = KernelType::Scalar;

struct NamedScalar {
  std::string_view name;
  Scalar scalar;
};

/// In the order in which they decide: `short int` is a short.
constexpr auto kTypeKeywords = std::to_array<NamedScalar>({
    {"void", Scalar::unknown},
    {"__int128", Scalar::unknown},
    {"bool", Scalar::boolean},
    {"float", Scalar::f32},
    {"double", Scalar::f64},
    {"char", Scalar::i8},
    {"short", Scalar::i16},
    {"long", Scalar::i64},
    {"int", Scalar::i32},
    {"signed", Scalar::i32},
    {"unsigned", Scalar::i32},
});

/// Names that no source gives another meaning. Some do that to `half` and `uint`.
constexpr auto kReservedTypes = std::to_array<NamedScalar>({
    {"int8_t", Scalar::i8},
    {"uint8_t", Scalar::i8},
    {"int16_t", Scalar::i16},
    {"uint16_t", Scalar::i16},
    {"int32_t", Scalar::i32},
    {"uint32_t", Scalar::i32},
    {"int64_t", Scalar::i64},
    {"uint64_t", Scalar::i64},
    {"size_t", Scalar::i64},
    {"ptrdiff_t", Scalar::i64},
    {"__half", Scalar::f16},
    {"__nv_bfloat16", Scalar::bf16},
});

/// With 2, 3 or 4 after it, each is a vector type of CUDA's.
constexpr auto kLanes = std::to_array<NamedScalar>({
    {"char", Scalar::i8},
    {"uchar", Scalar::i8},
    {"short", Scalar::i16},
    {"ushort", Scalar::i16},
    {"int", Scalar::i32},
    {"uint", Scalar::i32},
    {"long", Scalar::i64},
    {"ulong", Scalar::i64},
    {"longlong", Scalar::i64},
    {"ulonglong", Scalar::i64},
    {"float", Scalar::f32},
    {"double", Scalar::f64},
    {"__half", Scalar::f16},
    {"__nv_bfloat16", Scalar::bf16},
});

constexpr auto kQualifiers = std::to_array<std::string_view>(
    {"const", "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__"});

std::optional<Scalar> scalar_named(std::string_view name, std::span<const NamedScalar> table) {
  const auto found = std::ranges::find(table, name, &NamedScalar::name);
  return found != table.end() ? std::optional(found->scalar) : std::nullopt;
}

bool is_type_keyword(std::string_view word) {
  return scalar_named(word, kTypeKeywords).has_value();
}

std::optional<KernelType> built_in_type(Tokens words) {
  if (words.size() == 4 && words[0] == "std") words = words.last(1);
  if (std::ranges::all_of(words, is_type_keyword)) {
    for (const auto& [keyword, scalar] : kTypeKeywords) {
      if (std::ranges::count(words, keyword) > 0) return KernelType{scalar};
    }
  }
  if (words.size() != 1) return std::nullopt;
  const std::string_view name = words[0];
  if (const auto scalar = scalar_named(name, kReservedTypes)) return KernelType{*scalar};
  const auto lane = scalar_named(name.substr(0, name.size() - 1), kLanes);
  if (!lane || name.back() < '2' || name.back() > '4') return std::nullopt;
  return KernelType{*lane, KernelType::Form::vector};
}

/// Without qualifiers, and without the parameter's name if that stands last or before a `[`.
std::vector<std::string_view> type_in(Tokens declaration) {
  std::vector<std::string_view> type(declaration.begin(), declaration.end());
  std::erase_if(type,
                [](std::string_view word) { return std::ranges::count(kQualifiers, word) > 0; });
  const auto end = static_cast<std::ptrdiff_t>(find_outside_brackets(type, "["));
  if (end >= 2 && is_word(type[end - 1]) && !is_type_keyword(type[end - 1]) && type[end - 2] != ":")
    type.erase(type.begin() + end - 1);
  return type;
}

std::string text_of(Tokens tokens) {
  std::string text;
  for (const std::string_view token : tokens) {
    const bool needs_space =
        !text.empty() && is_word(token) &&
        (is_word({&text.back(), 1}) || text.find_last_of("*&,>") == text.size() - 1);
    text.append(needs_space ? " " : "").append(token);
  }
  return text;
}

}  // namespace

KernelParameter KernelParameter::parse(Tokens tokens) {
  tokens = tokens.first(find_outside_brackets(tokens, "="));
  KernelParameter parameter{.type = {}, .is_built_in = false, .text = text_of(tokens)};
  const std::vector<std::string_view> type = type_in(tokens);
  const std::size_t end =
      std::min({find_outside_brackets(type, "*"), find_outside_brackets(type, "["),
                find_outside_brackets(type, "(")});
  const Tokens declarator = Tokens(type).subspan(end);
  const std::optional<KernelType> base = built_in_type(Tokens(type).first(end));
  // After another name, a bracket may start a macro's arguments, an attribute or a decltype.
  if (end == 0 || (!base && find_outside_brackets(declarator, "(") < declarator.size()))
    return parameter;

  parameter.type = base.value_or(KernelType());
  parameter.is_built_in = base.has_value();
  if (declarator.empty()) return parameter;
  parameter.type.form = KernelType::Form::pointer;
  if (declarator.size() > 1 && declarator[0] == "*" && !is_word(declarator[1])) {
    parameter.type.scalar = Scalar::i64;  // What it points to is an address.
  } else if (declarator[0] == "(" && std::ranges::count(declarator, "*") != 1) {
    parameter.type.scalar = Scalar::unknown;
  }
  return parameter;
}

std::size_t size_of_scalar(Scalar scalar) {
  constexpr auto kBytes = std::to_array<std::size_t>({0, 1, 1, 2, 4, 8, 2, 2, 4, 8});
  return kBytes.at(static_cast<std::size_t>(scalar));
}

}  // namespace jitkeep
