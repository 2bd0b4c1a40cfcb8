// A call's arguments as text for people.
#pragma once

#include <string>

#include <jitkeep/detail/function.h>

namespace jitkeep {

/// "3", "f32[32, 16] on GPU 0"
std::string describe(const detail::Argument& argument);

/// The same, but a static value is its type and a tag: "int #7c3fa2". This text goes to the store
/// and the log, and a value may be a secret. Two digits stand for the process, and four for the
/// value, by a checksum whose key never leaves the process.
std::string without_value(const detail::Argument& argument);

}  // namespace jitkeep
