#include "runtime/compilers/source_text.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {

std::string checked_source(std::string_view name, std::string code) {
  if (const auto zero = std::ranges::find(code, '\0'); zero != code.end()) {
    fail(ErrorCode::invalid_argument,
         "{}: line {} has a zero byte, as UTF-16 text does; save it as UTF-8", printable(name),
         1 + std::count(code.begin(), zero, '\n'));
  }
  code = as_unix_text(std::move(code));
  if (trimmed(code).empty()) fail(ErrorCode::invalid_argument, "{} is empty", printable(name));
  return code;
}

}  // namespace jitkeep
