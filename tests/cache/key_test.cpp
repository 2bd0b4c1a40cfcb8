// Keys, and the explanation of a miss.
#include "cache/key.h"

#include <gmock/gmock.h>

#include "cache/diagnostics/miss_history.h"
#include "cache/diagnostics/reason.h"
#include "support/encoding/codec.h"

namespace jitkeep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

ReadableKey key_of(const std::vector<Field>& request, const std::vector<Field>& variant = {},
                   const std::string& function = "layer") {
  return {.id = {digest_of(encode(request)), digest_of(encode(variant))},
          .function = function,
          .signature = {},
          .request = request,
          .variant = variant};
}

std::string explain(const ReadableKey& missed, const std::vector<ReadableKey>& earlier) {
  return explain_miss(missed, earlier).text;
}

auto has_id_of(const ReadableKey& key) { return testing::Field(&ReadableKey::id, key.id); }

TEST(Key, DigestsFieldsAsDocumented) {
  EXPECT_EQ(KeyEncoder({{"tag", "xy"}, {"z", ""}}).digest(), digest_of({"\3tag\2xy\1z\0", 10}));
}

TEST(Key, ChangesWhenBytesMoveBetweenFields) {
  const Digest original = KeyEncoder({{"a", "bc"}, {"d", "e"}}).digest();
  EXPECT_NE(KeyEncoder({{"ab", "c"}, {"d", "e"}}).digest(), original);
  EXPECT_NE(KeyEncoder({{"a", "b"}, {"cd", "e"}}).digest(), original);
  EXPECT_NE(KeyEncoder({{"a", "bcde"}}).digest(), original);
  EXPECT_NE(KeyEncoder({{"d", "e"}, {"a", "bc"}}).digest(), original);
}

TEST(MissExplanation, NamesTheFieldWithItsOldAndNewValue) {
  EXPECT_EQ(explain(key_of({{"argument 0", "f32[32]"}}), {key_of({{"argument 0", "f32[31]"}})}),
            "argument 0 changed shape from [31] to [32]");
  EXPECT_EQ(explain(key_of({{"salt", "x"}}), {key_of({{"option", "y"}})}),
            "option changed from y to (none); salt changed from (none) to x");
}

TEST(MissExplanation, TellsAFirstCompileFromAnEviction) {
  const ReadableKey key = key_of({{"a", "1"}});
  EXPECT_THAT(explain(key, {}), testing::HasSubstr("first call"));
  EXPECT_THAT(explain(key, {key_of({{"a", "2"}}), key}), testing::HasSubstr("compiled before"));
}

TEST(MissExplanation, ComparesWithTheNearestKeyAndAmongEqualsTheNewest) {
  EXPECT_EQ(explain(key_of({{"a", "1"}, {"b", "1"}}),
                    {key_of({{"a", "2"}, {"b", "2"}}), key_of({{"a", "1"}, {"b", "3"}}),
                     key_of({{"a", "1"}, {"b", "4"}})}),
            "b changed from 3 to 1");
}

TEST(MissExplanation, PrefersAnotherVariantOfTheSameRequest) {
  EXPECT_EQ(
      explain(key_of({{"a", "1"}}, {{"target", "v4"}}),
              {key_of({{"a", "2"}}, {{"target", "v4"}}), key_of({{"a", "1"}}, {{"target", "v3"}})}),
      "target changed from v3 to v4");
}

TEST(MissExplanation, NamesADerivedFieldOnlyWhenNothingElseDiffers) {
  const ReadableKey before = key_of({{"graph", "aa", true}, {"n", "1"}});
  EXPECT_EQ(explain(key_of({{"graph", "bb", true}, {"n", "2"}}), {before}),
            "n changed from 1 to 2");
  EXPECT_EQ(explain(key_of({{"graph", "bb", true}, {"n", "1"}}), {before}),
            "graph changed from aa to bb");
}

TEST(MissExplanation, NamesAnotherProcesssTagOnlyWhenNothingElseDiffers) {
  const auto key = [](const char* tag, const char* seed, const char* graph) {
    return key_of({{"argument 0", tag}, {"hash seed", seed, true}, {"graph", graph, true}});
  };
  const ReadableKey before = key("int #aa1111", "0", "a");
  EXPECT_THAT(explain(key("int #aa2222", "1", "b"), {before}), testing::StartsWith("static"));
  EXPECT_THAT(explain(key("int #bb2222", "1", "b"), {before}), testing::StartsWith("hash seed"));
  EXPECT_THAT(explain(key("int #bb2222", "0", "b"), {before}), testing::StartsWith("static"));
}

TEST(MissExplanation, FallsBackOnTheDigestsWhenNoFieldDiffers) {
  const ReadableKey before = key_of({{"a", "1"}});
  ReadableKey missed = before;
  missed.id.variant = digest_of("");
  EXPECT_EQ(explain(missed, {before}), "the variant's digest changed from " +
                                           to_short_hex(before.id.variant) + " to 99aa06d30147");
}

TEST(MissExplanation, ShowsFourChangesAndCountsTheRest) {
  const ReadableKey missed =
      key_of({{"a", "1"}, {"b", "1"}, {"c", "1"}, {"d", "1"}, {"e", "1"}, {"f", "1"}});
  EXPECT_THAT(explain(missed, {key_of({})}),
              testing::EndsWith("; d changed from (none) to 1; and 2 more"));
}

TEST(MissHistory, GivesKeysOfTheSameFunctionOrRequestNewestFirst) {
  MemoryTier memory({.policy = "lru"});
  MissHistory history(memory);
  const ReadableKey same_function = key_of({{"n", "1"}});
  const ReadableKey same_request = key_of({{"n", "3"}}, {{"target", "v3"}}, "other");
  EXPECT_THAT(history.related(same_function), IsEmpty());
  history.record(same_function);
  history.record(key_of({{"n", "2"}}, {}, "other"));
  history.record(same_request);
  EXPECT_THAT(history.related(key_of({{"n", "3"}})),
              ElementsAre(has_id_of(same_request), has_id_of(same_function)));
}

TEST(MissHistory, TakesASixteenthOfTheBudgetAtMostAndGivesItBack) {
  MemoryTier memory({.limits = {.bytes = 64_KiB}, .policy = "lru"});
  MissHistory history(memory);
  for (int n = 0; n < 200; ++n) history.record(key_of({}, {}, std::to_string(n)));
  for (int n = 0; n < 200; ++n) history.record(key_of({{"n", std::to_string(n)}}));
  history.record(key_of({{"too large to record", std::string(5000, 'x')}}));
  EXPECT_GT(memory.totals().used, 3_KiB);
  EXPECT_LE(memory.totals().used, 4_KiB);
  EXPECT_THAT(history.related(key_of({})).at(0), has_id_of(key_of({{"n", "199"}})));

  history.clear();
  EXPECT_EQ(memory.totals().used, ByteCount{});
  EXPECT_THAT(history.related(key_of({})), IsEmpty());
}

}  // namespace
}  // namespace jitkeep
