#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "jit/cuda/parameter.h"

namespace jitkeep {

/// What the text of a source says of its kernels, with no compiler. Where a macro or a second
/// declaration might change that, it says nothing.
class Declarations {
 public:
  /// The options are NVRTC's, with each macro as "-DX=Y".
  Declarations(std::string_view code, const std::vector<std::string>& options);

  void add_header(std::string_view code) { read(code); }

  /// By a name with no namespace or template arguments.
  std::optional<KernelParameters> parameters_of(const std::string& kernel) const;

  /// Such as "a::b".
  const std::set<std::string>& namespaces() const { return namespaces_; }

 private:
  void read(std::string_view code);
  void read_kernel(Tokens after_global);
  bool uses_a_macro(const KernelParameter& parameter) const;

  std::multimap<std::string, KernelParameters> kernels_;
  std::set<std::string, std::less<>> macros_;
  bool macros_make_kernels_ = false;
  std::set<std::string> namespaces_;
};

}  // namespace jitkeep
