// Sizes, counts and durations as people type and read them. The parsers ignore letter case and
// outer spaces, and return nothing for text that they do not understand.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/bytes.h"
#include "support/time.h"

namespace jitkeep {

/// `off`, `none`, `no`, `false`, `0` and the like. As a quantity, each but `0` is `unlimited`.
bool means_off(std::string_view text);

/// Whether it is a bare number above zero and below `least`, whose unit was likely forgotten.
bool lacks_unit(std::string_view text, std::uint64_t least);

/// `3.0GiB`, `512M`, `2 gb`, `1048576`, `unlimited`, or `25%` of `whole()`.
std::optional<ByteCount> parse_size(std::string_view text, const std::function<ByteCount()>& whole);

/// A whole number; `unlimited` gives the largest.
std::optional<std::uint64_t> parse_count(std::string_view text);

/// `500ms`, `30s`, `10min`, `1.5h`, `1h30m`, a number of seconds, or `unlimited` (kForever).
std::optional<Duration> parse_duration(std::string_view text);

/// For a time that people count in days. It does not take `30` for seconds, or `6M` for minutes.
std::optional<Duration> parse_age(std::string_view text);

/// `on`, `true`, `yes` or `1`, and their opposites.
std::optional<bool> parse_switch(std::string_view text);

std::string format_size(ByteCount size);
std::string format_count(std::uint64_t count);
/// "1 compile", "2,339 compiles"
std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural = {});
std::string format_duration(Duration duration);

}  // namespace jitkeep
