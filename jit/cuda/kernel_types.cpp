#include "jit/cuda/kernel_types.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace jitkeep {
namespace {

constexpr std::string_view kProbePrefix = "decltype(";

/// Of "void ns::scale<float>(float*, int)": what stands in the last brackets.
KernelParameters parameters_in_symbol(const std::string& symbol) {
  const std::string text = demangled(symbol);
  const std::vector<std::string_view> tokens = tokens_of(text);
  KernelParameters parameters;
  int depth = 0;
  for (std::size_t open = tokens.size(); open-- > 0;) {
    if (tokens[open] == ")") ++depth;
    if (tokens[open] != "(" || --depth != 0) continue;
    for (const Tokens type : split_list(Tokens(tokens).subspan(open + 1, tokens.size() - open - 2)))
      parameters.push_back(KernelParameter::parse(type));
    break;
  }
  return parameters;
}

bool has_size(const KernelParameter& parameter, std::size_t size) {
  const auto [scalar, form] = parameter.type;
  if (form == KernelType::Form::pointer) return size == sizeof(void*);
  return form == KernelType::Form::vector || scalar == KernelType::Scalar::unknown ||
         size == size_of_scalar(scalar);
}

}  // namespace

std::string demangled(const std::string& symbol) {
  if (!is_mangled(symbol)) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : symbol;
}

std::string probe_expression(const CudaImage::Kernel& kernel) {
  return std::string(kProbePrefix) + kernel.symbol + ")";
}

bool is_probe_expression(std::string_view expression) {
  return expression.starts_with(kProbePrefix);
}

KernelParameters parameters_of(const CudaImage::Kernel& kernel, const CudaImage& image,
                               const std::function<const Declarations&()>& declarations) {
  if (kernel.parameter_sizes.empty()) return {};
  const auto probe = std::ranges::find(image.lowered_names, probe_expression(kernel),
                                       &CudaImage::LoweredName::expression);
  const std::string& symbol = probe != image.lowered_names.end() ? probe->symbol : kernel.symbol;
  KernelParameters parameters =
      is_mangled(symbol) ? parameters_in_symbol(symbol)
                         : declarations().parameters_of(symbol).value_or(KernelParameters());
  // The compiler's sizes are certain, so a reading that contradicts them is wrong.
  if (std::ranges::equal(parameters, kernel.parameter_sizes, has_size)) return parameters;
  return KernelParameters(kernel.parameter_sizes.size());
}

}  // namespace jitkeep
