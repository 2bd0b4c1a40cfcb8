#include "runtime/cuda/source/launch_check.h"

#include <fmt/format.h>

#include <array>
#include <optional>
#include <string>

#include "jit/cuda/declarations.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::gpu {
namespace {

using detail::KernelArgument;
using Form = KernelType::Form;
using Scalar = KernelType::Scalar;

Scalar element_of(const Array& array) {
  using enum Scalar;
  constexpr std::array kInOrderOfDType{boolean, i32, i64, f32, f64, f16, bf16};
  return kInOrderOfDType.at(static_cast<std::size_t>(array.dtype()));
}

/// Through `void*`, `char*` or a pointer to a struct, a kernel may read anything.
bool can_point_to(Scalar wanted, Scalar given) {
  const auto is_untyped = [](Scalar one) { return one == Scalar::unknown || one == Scalar::i8; };
  return wanted == given || is_untyped(wanted) || is_untyped(given);
}

/// They are of one size.
bool can_pass(KernelType given, KernelType wanted) {
  if (given == KernelType() || wanted == KernelType()) return true;
  if (wanted.form == Form::pointer) {
    if (given.form == Form::pointer) return can_point_to(wanted.scalar, given.scalar);
    return given == KernelType{Scalar::i64};  // Such as a CUdeviceptr.
  }
  return given == wanted || (given.form == wanted.form && size_of_scalar(wanted.scalar) == 1);
}

std::string describe_type(KernelType type, bool is_array) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"", "bool", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"});
  const std::string_view name = kNames.at(static_cast<std::size_t>(type.scalar));
  if (is_array) return fmt::format("an array of {}", name);
  if (type.form == Form::value) return fmt::format("a number of {}", name);
  if (type.form == Form::vector) return fmt::format("a pair of {}", name);
  return name.empty() ? "a pointer" : fmt::format("a pointer to {}", name);
}

std::optional<std::string> fault_of(const KernelArgument& argument, KernelType wanted,
                                    std::size_t size) {
  const auto* const array = argument.is_array ? static_cast<const Array*>(argument.value) : nullptr;
  if (array == nullptr && argument.size != size)
    return fmt::format("must have {} bytes, not {}", size, argument.size);
  if (array != nullptr && !array->device()) return "is on the host; use cuda::to_device";

  const KernelType given =
      array != nullptr ? KernelType{element_of(*array), Form::pointer} : argument.type;
  if ((array != nullptr && size != sizeof(void*)) || !can_pass(given, wanted))
    return "cannot be " + describe_type(given, argument.is_array);
  if (array != nullptr && !array->is_contiguous())
    return "is strided, which its address does not tell; pass a contiguous copy";
  if (wanted == KernelType{Scalar::boolean} &&
      *static_cast<const unsigned char*>(argument.value) > 1) {
    return "is neither true nor false";
  }
  return std::nullopt;
}

/// "`const T* x`, of type `float const*`", or as much of that as is known.
std::string describe_parameter(std::size_t position, const CudaImage::Kernel& kernel,
                               const KernelParameters& parameters,
                               const worker::CudaSource& source) {
  Declarations declarations(source.code, source.options);
  for (const auto& [path, content] : source.headers.in_memory) declarations.add_header(content);
  const std::string qualified = kernel.name.substr(0, kernel.name.find('<'));
  const auto declared = declarations.parameters_of(qualified.substr(qualified.rfind(':') + 1));

  const KernelParameter& compiled = parameters[position];
  if (!declared || declared->size() != parameters.size() || (*declared)[position].text.empty())
    return compiled.text.empty() ? "" : fmt::format("`{}`", compiled.text);
  const KernelParameter& written = (*declared)[position];
  if (written.type == compiled.type) return fmt::format("`{}`", written.text);
  return fmt::format("`{}`, of type `{}`", written.text, compiled.text);
}

}  // namespace

void check_launch(std::span<const KernelArgument> arguments, const CudaImage::Kernel& kernel,
                  const KernelParameters& parameters, const worker::CudaSource& source) {
  if (arguments.size() != parameters.size()) {
    fail(ErrorCode::invalid_argument, "it takes {} argument{}, not {}", parameters.size(),
         parameters.size() == 1 ? "" : "s", arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto fault = fault_of(arguments[i], parameters[i].type, kernel.parameter_sizes[i]);
    if (!fault) continue;
    const std::string parameter = describe_parameter(i, kernel, parameters, source);
    fail(ErrorCode::invalid_argument, "argument {} {}{}", i, *fault,
         parameter.empty() ? "" : "; the parameter is " + printable(parameter));
  }
}

}  // namespace jitkeep::gpu
