// Parts of keys, put into words for people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/detail/function.h>

#include "cache/key.h"

namespace jitkeep {

/// In quotes. Of a long text, its start and its digest.
std::string describe(std::string_view text);

/// "3", "f32[32, 16] on GPU 0"
std::string describe(const detail::Argument& argument);

/// The same, but a static value is its type and a tag: "int #7c3fa2". These words go to the store
/// and the log, and a value may be a secret. Two digits stand for the process, and four for the
/// value, by a checksum whose key never leaves the process.
std::string without_value(const detail::Argument& argument);

void add_salt_field(const std::string& salt, std::vector<Field>& fields);

}  // namespace jitkeep
