// Source code as users hand it in.
#pragma once

#include <string>

namespace jitkeep {

/// As Unix text, which is all that compilers read rightly. An Error if it is no text: a compiler
/// would stop at the first zero byte, and ignore the rest.
std::string checked_source(std::string_view name, std::string code);

}  // namespace jitkeep
