#include "jit/nvrtc/probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "jit/cuda/kernel_types.h"
#include "support/text/text.h"

namespace jitkeep::nvrtc {
namespace {

/// An enum becomes its integer, so that any name left in a probe's symbol is a struct's.
constexpr std::string_view kProbeTemplates = R"(

template <class _T, bool = __is_enum(_T)> struct __jitkeep_plain { typedef _T __type; };
template <class _T> struct __jitkeep_plain<_T, true> { typedef __underlying_type(_T) __type; };
template <class... _T> struct __jitkeep_plain<void(_T...), false> {
  typedef void (*__type)(typename __jitkeep_plain<_T>::__type...);
};
template <class... _T>
struct __jitkeep_plain<void (*)(_T...), false> : __jitkeep_plain<void(_T...)> {};
template <class... _T> __global__ void __jitkeep_probe(_T...) {}
)";

/// In a symbol, only an enum and a type that depends on a template's arguments hide a built-in one.
bool may_hide_its_type(const CudaImage::Kernel& kernel, const KernelParameter& parameter,
                       std::size_t size) {
  if (parameter.is_built_in) return false;
  if (!is_mangled(kernel.symbol) || parameter.text.empty()) return true;
  if (parameter.type.form != KernelType::Form::pointer) return size <= sizeof(void*);
  return kernel.name.ends_with('>') && parameter.text.find("::") != std::string::npos;
}

bool needs_probe(const CudaImage::Kernel& kernel, const CudaImage& image,
                 const Declarations& declarations) {
  const KernelParameters parameters =
      parameters_of(kernel, image, [&]() -> const Declarations& { return declarations; });
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (may_hide_its_type(kernel, parameters[i], kernel.parameter_sizes[i])) return true;
  }
  return false;
}

std::string expression_for(const CudaImage::Kernel& kernel, const CudaImage& image) {
  const auto listed =
      std::ranges::find(image.lowered_names, kernel.symbol, &CudaImage::LoweredName::symbol);
  return fmt::format("(__jitkeep_plain<decltype({})>::__type)__jitkeep_probe",
                     listed != image.lowered_names.end() ? listed->expression : "::" + kernel.name);
}

/// An `extern "C"` kernel's symbol does not tell its namespace. Each is declared first, as an `#if`
/// may have left it out.
std::string using_directives(const Declarations& declarations) {
  std::string code;
  for (const std::string& path : declarations.namespaces()) {
    std::string closing;
    for (const std::string_view name : split(path, ':')) {
      if (name.empty()) continue;
      code += fmt::format("namespace {} {{", name);
      closing += '}';
    }
    code += fmt::format("{} using namespace ::{};\n", closing, path);
  }
  return code;
}

}  // namespace

void add_probes(CudaImage& image, const worker::CudaSource& source, const SeenHeaders& headers,
                const Lower& lower) {
  Declarations declarations(source.code, source.options);
  for (const auto& [lookup, header] : headers) {
    if (header && !HeaderPlaces::is_in_toolkit(lookup.place))
      declarations.add_header(header->content);
  }
  std::map<std::string, const CudaImage::Kernel*> wanted;
  for (const CudaImage::Kernel& kernel : image.kernels) {
    if (needs_probe(kernel, image, declarations)) wanted[expression_for(kernel, image)] = &kernel;
  }

  const std::string code =
      fmt::format("{}{}{}", source.code, kProbeTemplates, using_directives(declarations));
  while (!wanted.empty()) {
    const auto expressions = std::views::keys(wanted);
    try {
      for (const auto& [expression, symbol] : lower(code, {expressions.begin(), expressions.end()}))
        image.lowered_names.push_back({probe_expression(*wanted.at(expression)), symbol});
      return;
    } catch (const Error& error) {
      // The log quotes those that name no one kernel, as an overloaded name does not.
      const std::string_view log = error.what();
      const auto is_quoted = [&](const auto& one) {
        return log.find(one.first) != std::string_view::npos;
      };
      if (std::erase_if(wanted, is_quoted) == 0) return;
    }
  }
}

}  // namespace jitkeep::nvrtc
