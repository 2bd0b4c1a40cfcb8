#include "runtime/settings.h"

#include <fmt/core.h>

#include "fixture.h"
#include "helpers/environment.h"
#include "support/file.h"
#include "support/machine.h"

namespace jitkeep::test {
namespace {

TEST(Settings, ReadSizesAsPeopleTypeThem) {
  const std::vector<std::pair<const char*, ByteCount>> cases{{"3.0GiB", 3_GiB},
                                                             {" \"512m\" ", 512_MiB},
                                                             {"'2 gb'", {2'000'000'000}},
                                                             {"25%", usable_memory() / 4},
                                                             {"Unlimited", ByteCount::unlimited()}};
  for (const auto& [text, size] : cases) {
    const ScopedVariable limit("JITKEEP_MEMORY_LIMIT", text);
    EXPECT_EQ(Settings({}).memory_limit(), size) << text;
  }
}

TEST(Settings, TreatAnEmptyValueAsUnset) {
  const Settings defaults({});
  for (const Setting& setting : settings_table()) {
    const ScopedVariable empty(std::string(setting.name), " '' ");
    EXPECT_EQ(Settings({}).value_of(setting), defaults.value_of(setting)) << setting.name;
  }
}

TEST(Settings, PreferTheProgramToTheEnvironment) {
  const ScopedVariable entries("JITKEEP_MAX_ENTRIES", "7");
  const ScopedVariable limit("JITKEEP_MEMORY_LIMIT", "never read");
  const Settings settings({.memory_limit = 5});
  EXPECT_EQ(settings.memory_limit(), ByteCount{5});
  EXPECT_EQ(settings.max_entries(), 7U);
  EXPECT_FALSE(settings.explicit_limit("JITKEEP_DISK_LIMIT"));
}

TEST(Settings, NameTheVariableOfABadValueAndShowAGoodOne) {
  const std::vector<std::array<const char*, 3>> cases{
      {"JITKEEP_MEMORY_LIMIT", "lots", "512M"}, {"JITKEEP_MEMORY_LIMIT", "-1", "512M"},
      {"JITKEEP_MAX_ENTRIES", "1.5", "1000"},   {"JITKEEP_DISK_LIMIT", "2 parsecs", "500MB"},
      {"JITKEEP_COMPILE_JOBS", "0", "8"},       {"JITKEEP_COMPILE_JOBS", "99999999999", "8"},
      {"JITKEEP_COMPILE_TIMEOUT", "0", "30s"},  {"JITKEEP_LOG", "loud", "info"},
      {"JITKEEP_POLICY", "lfu", "adaptive"},    {"JITKEEP_VERIFY", "maybe", "on, off"},
      {"JITKEEP_ON_COMPILE", "fail", "error"},  {"JITKEEP_MEMORY_SOFT_LIMIT", "half", "64M"}};
  for (const auto& entry : cases) {
    const ScopedVariable bad(entry[0], entry[1]);
    EXPECT_THAT([] { Runtime(); }, fails_with(ErrorCode::bad_config, entry[0], entry[1], entry[2]));
  }
  EXPECT_THAT([] { Runtime({.compile_jobs = 0}); },
              fails_with(ErrorCode::bad_config, "compile_jobs"));
}

TEST(Settings, SuggestTheNearestNameForAnUnknownVariable) {
  const ScopedVariable typo("JITKEEP_MEM_LIMIT", "1G");
  EXPECT_THAT(unknown_variable_warnings(),
              ElementsAre(testing::AllOf(HasSubstr("JITKEEP_MEM_LIMIT"),
                                         HasSubstr("JITKEEP_MEMORY_LIMIT"))));
}

TEST(Settings, FindTheCacheDirectory) {
  const ScopedVariable home("HOME", "/home/me");
  const ScopedVariable absolute("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(Settings({}).directory(), "/xdg/jitkeep");
  const ScopedVariable relative("XDG_CACHE_HOME", "ignored");
  EXPECT_EQ(Settings({}).directory(), "/home/me/.cache/jitkeep");
  const ScopedVariable tilde("JITKEEP_DIR", "~/kernels");
  EXPECT_EQ(Settings({}).directory(), "/home/me/kernels");
  const ScopedVariable here("JITKEEP_DIR", "kernels");
  EXPECT_EQ(Settings({}).directory(), std::filesystem::current_path() / "kernels");
}

TEST(Settings, AreAllOnTheReferencePage) {
  std::string table;
  for (const Setting& setting : settings_table()) {
    table += fmt::format("| `{}` | {} | {} | {} |\n", setting.name, setting.meaning,
                         setting.default_text, setting.examples);
  }
  EXPECT_TRUE(
      read_file(JITKEEP_SOURCE_DIR "/docs/configuration.md").value_or("").find(table + "\n") !=
      std::string::npos)
      << "docs/configuration.md should have these rows:\n"
      << table;
}

}  // namespace
}  // namespace jitkeep::test
