#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include <jitkeep/error.h>

namespace jitkeep {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws "cannot <action> <subject>: <what errno says>".
[[noreturn]] void fail_errno(std::string_view action, std::string_view subject = {});

/// False if it throws an Error.
bool succeeds(const auto& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// In a catch block: the message of what it caught.
std::string what_was_thrown();

}  // namespace jitkeep
