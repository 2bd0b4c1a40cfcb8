#include "helpers/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

namespace jitkeep::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): tests change the environment from one thread.
void assign(const std::string& name, const std::optional<std::string>& value) {
  if (value) {
    setenv(name.c_str(), value->c_str(), /*replace=*/1);
  } else {
    unsetenv(name.c_str());
  }
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)) {
  if (const char* const before = secure_getenv(name_.c_str())) before_ = before;
  assign(name_, value);
}

ScopedVariable::~ScopedVariable() { assign(name_, before_); }

void forget_jitkeep_variables() {
  std::vector<std::string> names;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("JITKEEP_")) names.emplace_back(text.substr(0, text.find('=')));
  }
  for (const std::string& name : names) assign(name, std::nullopt);
}

}  // namespace jitkeep::test
