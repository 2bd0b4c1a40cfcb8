// Parts of keys, put into words for people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <jitkeep/detail/function.h>

#include "cache/key.h"

namespace jitkeep {

/// In quotes. Of a long text, its start and its digest.
std::string in_words(std::string_view text);

/// "3", "f32[32, 16] on GPU 0"
std::string in_words(const detail::Argument& argument);

/// The same, but a static value is its type and a 16-bit checksum: "int #3fa2". These words go to
/// the store and the log, and a value may be a secret. A `secret` keeps even a small one unknown,
/// but then no other process can compare them.
std::string without_value(const detail::Argument& argument, std::uint64_t secret = 0);
std::uint64_t secret_of_process();

void add_salt_field(const std::string& salt, std::vector<Field>& fields);

}  // namespace jitkeep
