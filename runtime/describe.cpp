#include "runtime/describe.h"

#include <fmt/ranges.h>

#include <bit>
#include <random>

#include "cache/key.h"
#include "runtime/arrays/array_data.h"
#include "support/encoding/codec.h"

namespace jitkeep {
namespace {

ByteView bytes_in(const detail::Argument& argument) {
  return {static_cast<const char*>(argument.pointer), argument.bits};
}

std::uint64_t secret_of_process() {
  static const std::uint64_t secret = [] {
    std::random_device source;
    return std::uniform_int_distribution<std::uint64_t>()(source);
  }();
  return secret;
}

}  // namespace

std::string describe(const detail::Argument& argument) {
  switch (argument.kind) {
    using enum detail::Argument::Kind;
    case boolean: return fmt::to_string(argument.bits != 0);
    case signed_integer: return fmt::to_string(static_cast<std::int64_t>(argument.bits));
    case unsigned_integer: return fmt::to_string(argument.bits);
    case real: return fmt::to_string(std::bit_cast<double>(argument.bits));
    case text: return in_quotes(bytes_in(argument));
    case object: return std::string(bytes_in(argument));
    case dims:
      return to_string(Dims(std::span(static_cast<const std::int64_t*>(argument.pointer),
                                      argument.bits / sizeof(std::int64_t))));
    case list: return fmt::format("a vector of {}", argument.bits);
    case array: break;
  }
  const detail::ArrayData& data = array_in(argument);
  std::vector<std::string> lengths;
  for (const std::int64_t length : data.shape()) {
    const bool dynamic = (argument.bits >> lengths.size() & 1U) != 0;
    lengths.push_back(dynamic ? "?" : fmt::to_string(length));
  }
  std::string words = fmt::format("{}[{}]", name_of(data.dtype()), fmt::join(lengths, ", "));
  if (!data.is_contiguous()) words += " with strides " + to_string(data.strides());
  if (data.device()) words += fmt::format(" on GPU {}", *data.device());
  return words;
}

std::string without_value(const detail::Argument& argument) {
  const auto tagged = [](std::string_view type, const auto& value) {
    const std::uint64_t secret = secret_of_process();
    return fmt::format("{} #{:02x}{:04x}", type, hash_of(encode(secret)) & 0xFFU,
                       hash_of(encode(secret, value)) & 0xFFFFU);
  };
  switch (argument.kind) {
    using enum detail::Argument::Kind;
    case boolean: return tagged("bool", argument.bits);
    case signed_integer:
    case unsigned_integer: return tagged("int", argument.bits);
    case real: return tagged("float", argument.bits);
    case text: return tagged("str", digest_of(bytes_in(argument)));
    case array:
    case dims:
    case list:
    case object: break;
  }
  return describe(argument);
}

}  // namespace jitkeep
