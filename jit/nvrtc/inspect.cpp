#include "jit/nvrtc/inspect.h"

#include <charconv>
#include <cstring>

#include "jit/cuda/kernel_types.h"
#include "support/text/text.h"

namespace jitkeep::nvrtc {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// Zero unless the text starts with a digit.
std::uint32_t leading_number(std::string_view text) {
  std::uint32_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

/// Of ".param .f32 x," or ".param .align 8 .b8 x[24]".
std::uint32_t parameter_size(std::string_view declaration) {
  std::uint32_t bits = 0;
  for (const std::string_view word : split(declaration, ' ')) {
    if (bits == 0 && word.size() > 2 && word[0] == '.') bits = leading_number(word.substr(2));
  }
  const std::size_t bracket = declaration.find('[');
  return bits / 8 * (bracket == kNone ? 1 : leading_number(declaration.substr(bracket + 1)));
}

/// "void ns::scale<float>(float*, int)" becomes "ns::scale<float>".
std::string source_name(const std::string& symbol) {
  std::string name = demangled(symbol);
  if (name.starts_with("void ")) name.erase(0, std::strlen("void "));
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kUnnamed)) != kNone;) name.erase(at, kUnnamed.size());

  int depth = 0;
  for (std::size_t end = name.size(); end-- > 0;) {
    if (name[end] == ')') ++depth;
    if (name[end] == '(' && --depth == 0) return name.substr(0, end);
  }
  return name;
}

}  // namespace

std::vector<CudaImage::Kernel> kernels_in(std::string_view ptx) {
  constexpr std::string_view kEntry = ".entry ";
  std::vector<CudaImage::Kernel> kernels;
  bool in_parameters = false;
  for (const std::string_view untrimmed : split(ptx, '\n')) {
    const std::string_view line = trimmed(untrimmed);
    const std::size_t entry = line.find(kEntry);
    if (entry != kNone && line.starts_with('.') && !line.starts_with(".file") &&
        !line.starts_with(".extern")) {
      const std::string_view rest = line.substr(entry + kEntry.size());
      const std::string symbol(rest.substr(0, rest.find('(')));
      // A kernel is declared ahead of its definition if something takes its address.
      std::erase_if(kernels, [&](const auto& declared) { return declared.symbol == symbol; });
      kernels.push_back({.symbol = symbol, .name = source_name(symbol), .parameter_sizes = {}});
      in_parameters = true;
    } else if (in_parameters && line.starts_with(".param ")) {
      kernels.back().parameter_sizes.push_back(parameter_size(line));
    }
    if (line.find(')') != kNone) in_parameters = false;
  }
  return kernels;
}

}  // namespace jitkeep::nvrtc
