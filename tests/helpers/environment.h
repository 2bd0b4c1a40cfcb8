#pragma once

#include <optional>
#include <string>

namespace jitkeep::test {

/// Sets an environment variable, or unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> before_;
};

/// For a test that gets its many kernels from as many shapes.
inline ScopedVariable kernel_for_each_shape() { return {"JITKEEP_AUTO_DYNAMIC", "off"}; }

/// Unsets every JITKEEP_ variable.
void forget_jitkeep_variables();

}  // namespace jitkeep::test
