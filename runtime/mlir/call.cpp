#include "runtime/mlir/call.h"

#include <fmt/ranges.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <ranges>
#include <utility>

#include "jit/graph/graph.h"
#include "runtime/arrays/array_data.h"
#include "runtime/describe.h"
#include "runtime/mlir/hosted_call.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

using detail::ArrayData;
using detail::MlirArgument;
using Value = MlirImage::Value;
using Words = std::vector<std::int64_t>;

constexpr std::size_t kWordsBeforeLengths = 3;

/// "f32[?, 16]"
std::string describe(const Value& value) {
  if (value.kind == Value::Kind::number)
    return fmt::format("a number of {}", name_of(value.type.dtype));
  const auto lengths = std::views::transform(value.type.shape, [](std::int64_t length) {
    return length == MlirImage::kAnyLength ? "?" : fmt::to_string(length);
  });
  return fmt::format("{}[{}]", name_of(value.type.dtype), fmt::join(lengths, ", "));
}

std::size_t words_in(const Value& value) {
  return value.kind == Value::Kind::number ? 1 : kWordsBeforeLengths + 2 * value.type.shape.size();
}

/// Nothing for a number that would lose its meaning as this dtype.
std::optional<Bytes> number_as(DType dtype, const detail::Argument& number) {
  using enum detail::Argument::Kind;
  if ((number.kind == boolean) != (dtype == DType::boolean)) return std::nullopt;
  if (number.kind == real) {
    const auto value = std::bit_cast<double>(number.bits);
    const bool overflows = dtype == DType::f32 && std::isfinite(value) && std::abs(value) > FLT_MAX;
    if (!is_floating(dtype) || overflows) return std::nullopt;
    return element_bytes(dtype, value);
  }
  const auto whole = static_cast<std::int64_t>(number.bits);
  if (number.kind == unsigned_integer && whole < 0) return std::nullopt;
  if (dtype == DType::i32 && !std::in_range<std::int32_t>(whole)) return std::nullopt;
  return element_bytes(dtype, whole);
}

class Arguments {
 public:
  explicit Arguments(std::size_t function) : words_{static_cast<std::int64_t>(function)} {}

  const std::int64_t* words() const { return words_.data(); }

  void add(const Value& parameter, const MlirArgument& argument) {
    if (argument.value.kind == detail::Argument::Kind::array) {
      add_array(parameter, argument);
    } else if (parameter.kind != Value::Kind::number) {
      refuse(ErrorCode::invalid_argument, parameter, argument);
    } else if (const auto element = number_as(parameter.type.dtype, argument.value)) {
      add_element(*element);
    } else {
      refuse(ErrorCode::wrong_dtype, parameter, argument);
    }
    ++position_;
  }

 private:
  void add_array(const Value& parameter, const MlirArgument& argument) {
    const ArrayData* data = &array_in(argument.value);
    const auto fits = [](std::int64_t wanted, std::int64_t given) {
      return wanted == MlirImage::kAnyLength || wanted == given;
    };
    if (data->device()) refuse(ErrorCode::invalid_argument, parameter, argument, " on the host");
    if (data->dtype() != parameter.type.dtype) refuse(ErrorCode::wrong_dtype, parameter, argument);
    if (!std::ranges::equal(parameter.type.shape, data->shape(), fits)) {
      refuse(ErrorCode::shape_mismatch, parameter, argument);
    }
    if (parameter.kind == Value::Kind::written_array && !argument.writable) {
      fail(ErrorCode::invalid_argument,
           "it writes to argument {}; pass that as a jitkeep::Writable", position_);
    }
    if (parameter.kind == Value::Kind::number) {
      add_element(data->content());
      return;
    }
    if (!data->is_contiguous()) {
      data = &ArrayData::of(
          copies_.emplace_back(static_cast<const Array*>(argument.value.pointer)->copy()));
    }
    add_descriptor(data->elements(), data->shape());
  }

  void add_descriptor(const void* elements, const Shape& shape) {
    const auto address = reinterpret_cast<std::intptr_t>(elements);
    words_.insert(words_.end(), {address, address, 0});
    words_.insert(words_.end(), shape.begin(), shape.end());
    words_.resize(words_.size() + shape.size());
    std::int64_t stride = 1;
    for (std::size_t inner = 1; inner <= shape.size(); ++inner) {
      words_[words_.size() - inner] = stride;
      stride *= shape[shape.size() - inner];
    }
  }

  void add_element(ByteView element) {
    std::memcpy(&words_.emplace_back(), element.data(), element.size());
  }

  [[noreturn]] void refuse(ErrorCode code, const Value& parameter, const MlirArgument& argument,
                           std::string_view where = {}) const {
    fail(code, "argument {} must be {}{}, not {}{}", position_, describe(parameter), where,
         argument.value.kind == detail::Argument::Kind::real ? "the floating-point " : "",
         jitkeep::describe(argument.value));
  }

  Words words_;
  std::vector<Array> copies_;
  std::size_t position_ = 0;
};

/// A copy, as a result may lie in the call's own memory, in an argument or in the module.
Array result_from(const Value& result, std::span<const std::int64_t> words) {
  const DType dtype = result.type.dtype;
  if (result.kind == Value::Kind::number)
    return ArrayData::borrow(Layout({dtype, {}}), words.data()).copy();
  const std::size_t rank = result.type.shape.size();
  const Shape shape = words.subspan(kWordsBeforeLengths, rank);
  check_shape("its result", shape);
  const char* const first =
      std::bit_cast<const char*>(words[1]) + words[2] * static_cast<std::int64_t>(size_of(dtype));
  return ArrayData::borrow(Layout({dtype, shape}, words.subspan(kWordsBeforeLengths + rank)), first)
      .copy();
}

}  // namespace

std::vector<Array> call_mlir(KernelEntry entry, std::size_t position,
                             const MlirImage::Function& function, MlirGlobals& globals,
                             std::span<const MlirArgument> arguments) {
  if (!function.problem.empty()) {
    fail(ErrorCode::invalid_argument,
         "{}; only numbers and row-major arrays of i1, i32, i64, index, f32 and f64 can be passed",
         printable(function.problem));
  }
  if (arguments.size() != function.parameters.size()) {
    const auto wanted =
        std::views::transform(function.parameters, [](const Value& one) { return describe(one); });
    fail(ErrorCode::invalid_argument, "it takes {} argument{} ({}), not {}", wanted.size(),
         wanted.size() == 1 ? "" : "s", fmt::join(wanted, "; "), arguments.size());
  }
  Arguments packed(position);
  for (std::size_t i = 0; i < arguments.size(); ++i)
    packed.add(function.parameters[i], arguments[i]);

  Words returned;
  for (const Value& result : function.results) returned.resize(returned.size() + words_in(result));
  HostedCall call(globals);
  if (const auto failure = call.run(entry, returned.data(), packed.words())) {
    fail(ErrorCode::invalid_argument, "{}", printable(*failure));
  }

  std::vector<Array> results;
  std::span<const std::int64_t> rest = returned;
  for (const Value& result : function.results) {
    results.push_back(result_from(result, rest.first(words_in(result))));
    rest = rest.subspan(words_in(result));
  }
  return results;
}

}  // namespace jitkeep
