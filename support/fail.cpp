#include "support/fail.h"

#include <cerrno>
#include <system_error>

#include "support/text/text.h"

namespace jitkeep {

void fail_errno(std::string_view action, std::string_view subject) {
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorCode::system, "cannot {}{}{}: {}", action, subject.empty() ? "" : " ",
       printable(subject), reason);
}

std::string what_was_thrown() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "it threw something that is no std::exception";
  }
}

}  // namespace jitkeep
