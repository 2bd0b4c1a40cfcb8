#include "cache/settings/settings.h"

#include <fmt/core.h>

#include "cache/tiered_cache.h"
#include "helpers/environment.h"
#include "helpers/errors.h"
#include "helpers/process.h"
#include "support/files/file.h"
#include "support/system/machine.h"
#include "support/text/text.h"

namespace jitkeep::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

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
  const Settings settings({.memory_limit = 5000});
  EXPECT_EQ(settings.memory_limit(), ByteCount{5000});
  EXPECT_EQ(settings.max_entries(), 7U);
  EXPECT_FALSE(settings.explicit_limit("JITKEEP_DISK_LIMIT"));
}

TEST(Settings, NameTheVariableOfABadValueAndShowAGoodOne) {
  const std::vector<std::array<const char*, 3>> cases{
      {"JITKEEP_MEMORY_LIMIT", "lots", "512M"},    {"JITKEEP_MEMORY_LIMIT", "-1", "512M"},
      {"JITKEEP_MAX_ENTRIES", "1.5", "1000"},      {"JITKEEP_DISK_LIMIT", "2 parsecs", "500MB"},
      {"JITKEEP_COMPILE_JOBS", "0", "8"},          {"JITKEEP_COMPILE_JOBS", "99999999999", "8"},
      {"JITKEEP_COMPILE_TIMEOUT", "0", "30s"},     {"JITKEEP_LOG", "loud", "info"},
      {"JITKEEP_POLICY", "lfu", "adaptive"},       {"JITKEEP_VERIFY", "maybe", "on, off"},
      {"JITKEEP_REMOTE_TTL", "30", "30d"},         {"JITKEEP_ON_COMPILE", "fail", "error"},
      {"JITKEEP_MEMORY_SOFT_LIMIT", "half", "64M"}};
  for (const auto& entry : cases) {
    const ScopedVariable bad(entry[0], entry[1]);
    EXPECT_THAT([] { Settings({}); },
                fails_with(ErrorCode::bad_config, entry[0], entry[1], entry[2]));
  }
  EXPECT_THAT([] { Settings({.compile_jobs = 0}); },
              fails_with(ErrorCode::bad_config, "compile_jobs"));
}

constexpr auto kWordsForOff =
    std::to_array({"off", "OFF", "None", "no", "False", "disabled", "'null'", "0"});

TEST(Settings, TakeOffForNoFileAndNoServer) {
  for (const char* const word : kWordsForOff) {
    for (const Setting& setting : settings_table()) {
      if (!is_one_of(setting.name.substr(8), "dir record timeline bundles remote remote_secret"))
        continue;
      const ScopedVariable off(std::string(setting.name), word);
      EXPECT_EQ(Settings({}).value_of(setting), SettingValue("")) << setting.name << "=" << word;
    }
    const ScopedVariable log("JITKEEP_LOG", word);
    EXPECT_FALSE(Settings({}).log().enabled(LogLevel::critical));
  }
  const Settings given(
      {.directory = "none", .record = "Off", .remote = "off", .timeline = "./off"});
  EXPECT_EQ(given.disk_limit(), ByteCount{});
  EXPECT_EQ(given.record(), "");
  EXPECT_FALSE(given.remote());
  EXPECT_EQ(given.timeline().filename(), "off");
}

TEST(Settings, TakeOffForNoLimitOrNoDiskAndZeroForNothing) {
  const auto limits = [](const char* word) {
    const ScopedVariable memory("JITKEEP_MEMORY_LIMIT", word);
    const ScopedVariable entries("JITKEEP_MAX_ENTRIES", word);
    const ScopedVariable disk("JITKEEP_DISK_LIMIT", word);
    const Settings settings({});
    return std::array{settings.memory_limit().value, settings.max_entries(),
                      settings.disk_limit().value};
  };
  for (const char* const word : {"off", "False", "NO"})
    EXPECT_THAT(limits(word), ElementsAre(kUnlimited, kUnlimited, 0)) << word;
  EXPECT_THAT(limits("none"), testing::Each(kUnlimited));
  EXPECT_THAT(limits("0"), testing::Each(0));
}

TEST(Settings, RefuseWhatWasNotMeantAsAPath) {
  const std::vector<std::array<const char*, 3>> cases{
      {"JITKEEP_RECORD", "1", "no switch"},
      {"JITKEEP_TIMELINE", "On", "no switch"},
      {"JITKEEP_RECORD", "-", "no stream"},
      {"JITKEEP_DIR", "$HOME/cache", "expanded"},
      {"JITKEEP_BUNDLES", "/a.jkb:~me/b.jkb", "expanded"},
      {"JITKEEP_DIR", "redis://cache", "not a URL"},
      {"JITKEEP_CUDA_DIR", "none", "cannot be off"},
      {"JITKEEP_HELPER_DIR", "0", "cannot be off"}};
  for (const auto& entry : cases) {
    const ScopedVariable bad(entry[0], entry[1]);
    EXPECT_THAT([] { Settings({}); }, fails_with(ErrorCode::bad_config, entry[0], entry[2]));
  }
}

TEST(Settings, RefuseALimitThatIsTooSmallToBeMeant) {
  const std::vector<Field> forgetful{{"JITKEEP_DISK_LIMIT", "10"},
                                     {"JITKEEP_DISK_LIMIT", "1023K"},
                                     {"JITKEEP_MEMORY_LIMIT", "16384"},
                                     {"JITKEEP_MEMORY_SOFT_LIMIT", "64"},
                                     {"JITKEEP_DEVICE_LIMIT", "512B"}};
  for (const Field& limit : forgetful) {
    const auto refusal = fails_with(ErrorCode::bad_config, limit.name, "unit");
    EXPECT_THAT([&] { Settings({}).parse_changes({&limit, 1}); }, refusal);
    const ScopedVariable variable(limit.name, limit.value);
    EXPECT_THAT([] { Settings({}); }, refusal);
  }
  const Settings settings({});
  TieredCache cache(settings);
  for (const Config& config : {Config{.memory_limit = 512}, Config{.disk_limit = 1'000'000}}) {
    EXPECT_THAT([&] { Settings{config}; }, fails_with(ErrorCode::bad_config, "unit"));
    EXPECT_THAT([&] { cache.configure(config); }, fails_with(ErrorCode::bad_config, "unit"));
  }
  const ScopedVariable small("JITKEEP_MEMORY_LIMIT", "16K");
  EXPECT_EQ(Settings({.disk_limit = 1 << 20}).memory_limit(), 16_KiB);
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
  EXPECT_TRUE(read_file(source_file("docs/configuration.md")).value_or("").find(table + "\n") !=
              std::string::npos)
      << "docs/configuration.md should have these rows:\n"
      << table;
}

}  // namespace
}  // namespace jitkeep::test
