#include "policies/ranking.h"

#include <gmock/gmock.h>

#include <stdexcept>

#include "helpers/keys.h"

namespace jitkeep::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t kMembers = 5000;

/// Writes down what it is told, and misbehaves on request.
struct Spy final : EvictionPolicy {
  struct Notes {
    std::vector<Digest> inserted;
    std::vector<Digest> touched;
    Digest victim;
    bool throws = false;
  };

  explicit Spy(Notes& shared) : notes(shared) {}

  void insert(const Entry& entry) override { notes.inserted.push_back(entry.key); }
  void touch(const Digest& used) override {
    if (notes.throws) throw std::logic_error("out of order");
    notes.touched.push_back(used);
  }
  Digest victim() override { return notes.victim; }
  void erase(const Digest& /*key*/) override {}
  std::size_t bytes_per_entry() const override { return 7; }

  Notes& notes;
};

class RankingTest : public testing::Test {
 protected:
  void add(std::size_t count) {
    for (std::size_t number = 0; number < count; ++number) {
      keys[number] = key(number);
      members[number].key = &keys[number];
      ranking.add(members[number]);
    }
  }

  Ranking::Member* find(const Digest& wanted) {
    const std::size_t number = std::ranges::find(keys, wanted) - keys.begin();
    return number < kMembers ? &members[number] : nullptr;
  }

  Spy::Notes notes;
  Policy spy{"spy", [this] { return std::make_unique<Spy>(notes); }};
  std::vector<Digest> keys = std::vector<Digest>(kMembers);
  std::vector<Ranking::Member> members = std::vector<Ranking::Member>(kMembers);
  std::vector<std::string> warnings;
  Ranking ranking{spy, [this](const Digest& wanted) { return find(wanted); },
                  [this](std::string_view warning) { warnings.emplace_back(warning); }};
};

TEST_F(RankingTest, ReportsEachUsedEntryOnceWhenThePolicyIsNextNeeded) {
  add(3);
  for (const int number : {0, 1, 0, 1, 2, 0}) ranking.use(members[number]);
  EXPECT_THAT(notes.touched, testing::IsEmpty());
  notes.victim = key(2);
  EXPECT_EQ(ranking.victim(), &members[2]);
  EXPECT_THAT(notes.touched, ElementsAre(key(1), key(2), key(0)));
}

TEST_F(RankingTest, CatchesUpInStepsAndMeanwhileEvictsNothingThatThePolicyThinksUnused) {
  add(kMembers);
  for (Ranking::Member& member : members) ranking.use(member);
  EXPECT_THAT(notes.touched, testing::IsEmpty());
  notes.victim = key(kMembers - 1);
  EXPECT_EQ(ranking.victim(), members.data());
  EXPECT_EQ(notes.touched.size(), 4096U);
  EXPECT_EQ(ranking.victim(), &members.back());
}

TEST_F(RankingTest, GivesANewPolicyItsMembersInOrderOfUse) {
  add(3);
  ranking.use(members[0]);
  notes.inserted.clear();
  ranking.set_policy(spy);
  notes.victim = key(1);
  ranking.victim();
  EXPECT_THAT(notes.inserted, ElementsAre(key(1), key(2), key(0)));
}

TEST_F(RankingTest, ReplacesAPolicyThatNamesAKeyThatItDoesNotHold) {
  add(3);
  ranking.remove(members[0]);
  for (const Digest& wrong : {key(0), key(kMembers)}) {
    ranking.set_policy(spy);
    notes.victim = wrong;
    EXPECT_EQ(ranking.victim(), &members[1]);
    EXPECT_EQ(ranking.victim(), &members[1]);
  }
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("spy failed"), HasSubstr("lru takes over")));
}

TEST_F(RankingTest, ReplacesAPolicyThatThrows) {
  add(3);
  notes.throws = true;
  ranking.use(members[0]);
  ranking.remove(members[1]);
  EXPECT_EQ(ranking.victim(), &members[2]);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("out of order")));
}

}  // namespace
}  // namespace jitkeep::test
