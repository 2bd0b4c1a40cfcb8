// The cache on its own, with no compiler of ours and no runtime.
#include "cache/tiered_cache.h"

#include <gmock/gmock.h>

#include "cache/opaque_recipe.h"
#include "folder_tier.h"
#include "helpers/eventually.h"
#include "helpers/text_recipe.h"
#include "support/files/temporary_directory.h"

namespace jitkeep::test {
namespace {

using testing::ElementsAre;

struct OwnCache {
  explicit OwnCache(const Config& config, std::vector<TierFactory> tiers = built_in_tiers())
      : settings(config), cache(settings, std::move(tiers)) {}

  /// Says where the text came from.
  Origin obtain(const std::string& source, std::size_t repeats = 2) {
    TextRecipe recipe(source, repeats);
    const Obtained obtained = cache.obtain(recipe);
    const std::string& text = static_cast<const CachedText&>(*obtained.object).text;
    EXPECT_TRUE(text.starts_with(source) && text.size() == source.size() * repeats);
    return obtained.origin;
  }

  Settings settings;
  TieredCache cache;
};

std::vector<std::string> tier_requests;

/// Writes down what it is asked. Its place in the list of tiers is its name.
template <int Place>
class WatchedTier final : public FolderTier {
 public:
  using FolderTier::FolderTier;

  static std::unique_ptr<Tier> make(const TierContext& context) {
    return std::make_unique<WatchedTier>(context);
  }

  std::optional<Found> get(const EntryId& id) override {
    note("get");
    return FolderTier::get(id);
  }

  Claim claim(const EntryId& /*id*/, bool /*needs_slot*/) override {
    note("claim");
    return {.lease = std::make_unique<Lease>()};
  }

  bool put(const Label& label, const Rope& payload, const std::string& ir,
           std::unique_ptr<Lease> lease) override {
    note(lease ? "put with its lease" : "put");
    return FolderTier::put(label, payload, ir, nullptr);
  }

 private:
  static void note(std::string_view request) {
    tier_requests.push_back(fmt::format("{}: {}", Place, request));
  }
};

class CacheAlone : public testing::Test {
 protected:
  Config host(const char* name = "host", Config more = {}) const {
    more.directory = folder / name;
    return more;
  }

  static std::vector<TierFactory> with_folder_tier() {
    std::vector<TierFactory> tiers = built_in_tiers();
    tiers.push_back(&FolderTier::make);
    return tiers;
  }

  TemporaryDirectory folder;
};

TEST_F(CacheAlone, BuildsOnceAndThenHitsInMemoryAndOnDisk) {
  OwnCache first(host());
  EXPECT_EQ(first.obtain("a"), Origin::compiled);
  EXPECT_EQ(first.obtain("a"), Origin::memory);
  EXPECT_EQ(first.obtain("a", 3), Origin::compiled);
  OwnCache second(host());
  EXPECT_EQ(second.obtain("a"), Origin::disk);
  EXPECT_EQ(first.cache.stats().disk_writes, 2U);
  EXPECT_EQ(second.cache.stats().disk_hits, 1U);
}

TEST_F(CacheAlone, KeepsItsLimitAndExplainsWhatThatCost) {
  OwnCache own(host("host", {.memory_limit = 100'000, .disk_limit = 0, .policy = "lru"}));
  for (const char* source : {"a", "b", "c", "a"})
    EXPECT_EQ(own.obtain(source, 40'000), Origin::compiled);
  EXPECT_LE(own.cache.stats().peak_memory_bytes, 100'000U);
  const auto misses = own.cache.explain().functions.at(0).misses;
  EXPECT_EQ(misses.at(1).reason, "source changed from a to b");
  EXPECT_EQ(misses.at(3).cause, Cause::evicted);
}

TEST_F(CacheAlone, LeadsFromASignatureToAnOpaqueObjectUntilThatIsEvicted) {
  OwnCache own(host());
  OwnerIndex owner;
  const std::array<std::uint64_t, 2> words{1, 2};
  std::weak_ptr<const void> value;
  {
    const detail::ObjectRecipe given{
        .key = {.content = {{"plan", "fft"}}},
        .build = [] { return detail::ObjectRecipe::Value{std::make_shared<int>(7), 1000}; }};
    OpaqueRecipe recipe(given, own.settings.salt(), {.needs_slot = false});
    EXPECT_FALSE(own.cache.find(SignatureKey(words)));
    own.cache.obtain(recipe, owner, SignatureKey(words));
    value = OpaqueObject::of(own.cache.find(SignatureKey(words))).value;
  }
  EXPECT_FALSE(value.expired());
  own.cache.configure({.memory_limit = 0});
  EXPECT_TRUE(value.expired());
  EXPECT_FALSE(own.cache.find(SignatureKey(words)));
  own.cache.memory().forget(owner);
}

TEST_F(CacheAlone, TakesCommandsOverItsControlChannel) {
  OwnCache own(host());
  own.obtain("a");
  auto store = store::Connection::open(
      {store::store_path(own.settings.directory()), own.settings.helper_directory()});
  store.ask(store::SendCommand{store::Configure{{{"JITKEEP_MAX_ENTRIES", "0"}}}});
  EXPECT_TRUE(eventually([&] { return own.cache.stats().entries == 0; }));
}

TEST_F(CacheAlone, AsksEachTierForAColdKeyOnceAndOnceMoreWithItsLease) {
  OwnCache own(host(), {&WatchedTier<1>::make, &WatchedTier<2>::make});
  tier_requests.clear();
  own.obtain("a");
  EXPECT_THAT(tier_requests, ElementsAre("1: get", "2: get", "1: claim", "2: claim",
                                         "1: put with its lease", "2: put with its lease"));
  own.cache.trim();
  tier_requests.clear();
  own.obtain("a");
  EXPECT_THAT(tier_requests, ElementsAre("1: get"));
}

TEST_F(CacheAlone, StillTakesTheLeaseWhenAnotherHasStoredWhatCannotBeLoaded) {
  struct Overtaken final : FolderTier {
    using FolderTier::FolderTier;

    Claim claim(const EntryId& id, bool /*needs_slot*/) override {
      if (++claims == 1) return {.found = Found{{.id = id, .payload = "b"}}};
      tier_requests.emplace_back("leased");
      return {.lease = std::make_unique<Lease>()};
    }

    int claims = 0;
  };
  OwnCache own(host(), {[](const TierContext& context) -> std::unique_ptr<Tier> {
                 return std::make_unique<Overtaken>(context);
               }});
  tier_requests.clear();
  EXPECT_EQ(own.obtain("a"), Origin::compiled);
  EXPECT_THAT(tier_requests, ElementsAre("leased"));
}

TEST_F(CacheAlone, TellsOfABuildOnlyOnceItIsStored) {
  OwnCache own(host());
  std::vector<std::uint64_t> writes_seen;
  own.cache.reporter().observers().set_callback(
      [&](const Event& /*event*/) { writes_seen.push_back(own.cache.stats().disk_writes); });
  own.obtain("a");
  EXPECT_THAT(writes_seen, ElementsAre(1));
}

TEST_F(CacheAlone, SharesEntriesThroughANewTierOfOneFileAndOneLine) {
  EXPECT_EQ(OwnCache(host("first"), with_folder_tier()).obtain("a"), Origin::compiled);
  OwnCache second(host("second"), with_folder_tier());
  EXPECT_EQ(second.obtain("a"), Origin::remote);
  EXPECT_EQ(second.cache.stats().remote_hits, 1U);
  EXPECT_EQ(OwnCache(host("second")).obtain("a"), Origin::disk)
      << "it was copied to the nearer tier";
}

TEST_F(CacheAlone, ReplacesWhatANewTierHasThatCannotBeLoaded) {
  OwnCache own(host("host", {.disk_limit = 0}), with_folder_tier());
  FolderTier({own.settings, own.cache.store()})
      .put({.key = TextRecipe("a").key()}, Bytes("b"), "", nullptr);
  EXPECT_EQ(own.obtain("a"), Origin::compiled);
  own.cache.trim();
  EXPECT_EQ(own.obtain("a"), Origin::remote);
}

}  // namespace
}  // namespace jitkeep::test
