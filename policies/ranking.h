#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include <jitkeep/policy.h>

#include "support/bytes.h"
#include "support/intrusive_list.h"
#include "support/time.h"

namespace jitkeep {

/// What stands between a cache and its policy, in the memory tier and in the simulator alike.
///
/// It keeps the entries in order of use, which costs a hit a few stores. The policy hears of hits
/// only when it is next needed, once for each entry, so however slow it is, a warm cache does not
/// pay for it. No call reports more than a few thousand. The same order starts off a new policy,
/// and stands in for one that misbehaves or has not yet caught up.
class Ranking {
 public:
  class Member : public ListHook<Ranking> {
   public:
    const Digest* key = nullptr;
    ByteCount size;
    Duration miss_cost{};

    bool is_ranked() const { return state_ != State::out; }

   private:
    friend class Ranking;
    /// What the policy has yet to hear of it.
    enum class State : std::uint8_t { out, added, used, reported };

    State state_ = State::out;
  };

  /// Null for an unknown key.
  using Find = std::function<Member*(const Digest&)>;
  using Warn = std::function<void(std::string_view)>;

  Ranking(Policy policy, Find find, Warn warn);

  void add(Member& member);
  void remove(Member& member);

  /// One that is not ranked is ignored.
  void use(Member& member) {
    if (!member.is_ranked()) return;
    unreported_.push_back(member);
    if (member.state_ == Member::State::reported) member.state_ = Member::State::used;
  }

  // Null if there are no members.
  Member* victim();
  Member* least_recent() const;

  /// The new policy will hear of every member. If it cannot be made, this throws and nothing
  /// changes.
  void set_policy(Policy policy);

  /// Makes the policy afresh, without its history.
  void restart();

  const Policy& policy() const { return kind_; }
  ByteCount bytes_per_member() const { return bytes_per_member_; }

 private:
  using Members = IntrusiveList<Member, Ranking>;

  void catch_up();
  void mark_added(Member& member);
  void call_policy(const auto& call);
  void fall_back(std::string_view reason);

  Policy kind_;
  const Find find_;
  const Warn warn_;
  std::unique_ptr<EvictionPolicy> policy_;
  ByteCount bytes_per_member_;
  // One after the other, these are all members, the least recently used first.
  Members reported_;
  Members unreported_;
};

}  // namespace jitkeep
