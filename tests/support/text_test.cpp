// Text that people type and read: quantities, names and log lines.
#include "support/text/text.h"

#include <gmock/gmock.h>

#include <array>
#include <limits>

#include "support/log.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""min;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""us;

template <class Value>
using Cases = std::initializer_list<std::pair<std::string_view, Value>>;

std::optional<ByteCount> size_within_8_gib(std::string_view text) {
  return parse_size(text, [] { return 8_GiB; });
}

TEST(Units, ReadsSizesAsPeopleTypeThem) {
  for (const auto& [text, size] : Cases<ByteCount>{{"3.0GiB", 3_GiB},
                                                   {"512M", 512_MiB},
                                                   {"2 gb", {2'000'000'000}},
                                                   {"1048576", 1_MiB},
                                                   {"1Gi", 1_GiB},
                                                   {" 1.5k\n", {1536}},
                                                   {"1KB", {1000}},
                                                   {"129e6", {129'000'000}},
                                                   {"7 bytes", {7}},
                                                   {"0", {}},
                                                   {"25%", 2_GiB},
                                                   {"UNLIMITED", ByteCount::unlimited()}}) {
    EXPECT_EQ(size_within_8_gib(text), size) << text;
  }
}

TEST(Units, RefusesWhatIsNotASize) {
  for (const char* text : {"", " ", "MiB", "-1", "-0", "0.5", "1,5G", "1GiBs", "1 G B", "0x10",
                           "nan", "inf", "101%", "1e30", "20000P", "1e999"}) {
    EXPECT_EQ(size_within_8_gib(text), std::nullopt) << text;
  }
}

TEST(Units, ReadsOnlyWholeCounts) {
  EXPECT_EQ(parse_count(" 42\n"), 42U);
  EXPECT_EQ(parse_count("Unlimited"), std::numeric_limits<std::uint64_t>::max());
  for (const char* text : {"", "-1", "1.0", "4k", "18446744073709551616"}) {
    EXPECT_EQ(parse_count(text), std::nullopt) << text;
  }
}

TEST(Units, ReadsDurations) {
  for (const auto& [text, duration] : Cases<Duration>{{"500ms", 500ms},
                                                      {"30", 30s},
                                                      {"10 Min", 10min},
                                                      {"1.5h", 90min},
                                                      {"7d", 168h},
                                                      {"1h30m", 90min},
                                                      {"1 Day 2 hrs 0.5s", 26h + 500ms},
                                                      {"2w", 336h},
                                                      {"Off", kForever},
                                                      {"0", 0s},
                                                      {"1e300", kForever},
                                                      {"unlimited", kForever}}) {
    EXPECT_EQ(parse_duration(text), duration) << text;
  }
  for (const char* text : {"", "s", "-1s", "5 parsecs", "1 s sec", "1h30", "1 30s", "30m1h", "1h1h",
                           "1h-1s", "1:30", "1.2.3s"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Units, RefusesAnAgeThatMayMeanDaysOrMonths) {
  for (const char* text : {"30", "365", "0.5", "6M"})
    EXPECT_EQ(parse_age(text), std::nullopt) << text;
  for (const auto& [text, age] :
       Cases<Duration>{{"0", 0s}, {"30s", 30s}, {"6m", 6min}, {"1H6M", 66min}, {"3600", 1h}}) {
    EXPECT_EQ(parse_age(text), age) << text;
  }
}

TEST(Units, ReadsBackWhatItPrints) {
  for (const ByteCount size : {ByteCount{}, 1536_KiB, 2_GiB, 1024_GiB, ByteCount::unlimited()}) {
    EXPECT_EQ(size_within_8_gib(format_size(size)), size) << format_size(size);
  }
  for (const Duration time : std::to_array<Duration>({70us, 21ms, 90s, 10min, 3h, 72h, kForever})) {
    EXPECT_EQ(parse_duration(format_duration(time)), time) << format_duration(time);
  }
}

TEST(Units, PrintsThreeSignificantDigits) {
  for (const auto& [text, size] : Cases<ByteCount>{{"1023 B", {1023}},
                                                   {"1.50 KiB", {1536}},
                                                   {"10.0 KiB", {10'239}},
                                                   {"100 KiB", {102'399}},
                                                   {"256 MiB", 256_MiB}}) {
    EXPECT_EQ(format_size(size), text);
  }
  EXPECT_EQ(format_duration(21'640us), "21.6 ms");
  EXPECT_EQ(format_count(999), "999");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
}

TEST(Text, StripsSpacesAndOnePairOfQuotes) {
  EXPECT_EQ(unquoted(" ' 2 GiB ' "), "2 GiB");
  EXPECT_EQ(unquoted("\"'a'\""), "'a'");
  EXPECT_EQ(unquoted("\"a'"), "\"a'");
  EXPECT_EQ(unquoted("'"), "'");
  EXPECT_EQ(unquoted(" \t"), "");
}

TEST(Text, KeepsEmptyPartsWhenSplitting) {
  EXPECT_THAT(split(":a::b", ':'), testing::ElementsAre("", "a", "", "b"));
}

TEST(Text, EscapesWhatCouldDisturbATerminal) {
  for (const auto& [text, shown] : Cases<std::string_view>{
           {"größe 形 🙂", "größe 形 🙂"},
           {"\x1b[2J\n\x7f", R"(\x1b[2J\x0a\x7f)"},
           {"\xc2\x9b", R"(\xc2\x9b)"},                  // a two-byte control character
           {"\xe0\x80\xaf", R"(\xe0\x80\xaf)"},          // overlong
           {"\xed\xa0\x80", R"(\xed\xa0\x80)"},          // a surrogate
           {"\xe2\x80\xac", R"(\xe2\x80\xac)"},          // changes the writing direction
           {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},  // beyond Unicode
           {"a\xe5\xbd", R"(a\xe5\xbd)"}}) {             // cut short
    EXPECT_EQ(printable(text), shown);
  }
  EXPECT_EQ(printable_lines("a\n\tb\r"), "a\n\tb\\x0d");
}

TEST(Text, SuggestsTheNearestName) {
  constexpr auto kNames = std::to_array<std::string_view>({"DIR", "DISK_LIMIT", "MEMORY_LIMIT"});
  EXPECT_EQ(nearest("mem_limit", kNames), "MEMORY_LIMIT");
  EXPECT_EQ(nearest("DSIK_LIMIT", kNames), "DISK_LIMIT");
}

TEST(Log, ReadsLevelNames) {
  EXPECT_EQ(parse_log_level(" Warning "), LogLevel::warn);
  EXPECT_EQ(parse_log_level(name_of(LogLevel::off)), LogLevel::off);
  EXPECT_EQ(parse_log_level("loud"), std::nullopt);
}

TEST(Log, WritesOnePrintableLineForEachMessageAtItsLevel) {
  testing::internal::CaptureStderr();
  Log(LogLevel::warn).info("hidden");
  Log(LogLevel::off).warn("hidden");
  Log(LogLevel::warn).warn("two {}\nlines");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "jitkeep: warning: two {}\\x0alines\n");
}

}  // namespace
}  // namespace jitkeep
