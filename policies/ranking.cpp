#include "policies/ranking.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace jitkeep {
namespace {

/// Far above any real figure, and far from overflow.
constexpr ByteCount kMostPerMember = 1_GiB;
constexpr int kMostReportedAtOnce = 4096;

EvictionPolicy::Entry entry_of(const Ranking::Member& member) {
  return {.key = *member.key, .bytes = member.size.value, .miss_cost = member.miss_cost};
}

}  // namespace

// The lists must already show the change, as a fallback starts from them.
void Ranking::call_policy(const auto& call) {
  try {
    call();
  } catch (...) {
    fall_back(what_was_thrown());
  }
}

Ranking::Ranking(Policy policy, Find find, Warn warn)
    : kind_(std::move(policy)), find_(std::move(find)), warn_(std::move(warn)) {
  set_policy(kind_);
}

void Ranking::add(Member& member) {
  mark_added(member);
  catch_up();
}

void Ranking::remove(Member& member) {
  if (!member.is_ranked()) return;
  Members::remove(member);
  if (std::exchange(member.state_, Member::State::out) == Member::State::added) return;
  call_policy([&] { policy_->erase(*member.key); });
}

Ranking::Member* Ranking::victim() {
  catch_up();
  Member* chosen = least_recent();
  if (reported_.empty()) return chosen;  // There is none, or a fallback has just begun.
  call_policy([&] {
    Member* const named = find_(policy_->victim());
    if (named == nullptr || !named->is_ranked()) {
      fail(ErrorCode::invalid_argument, "its victim is no key that it holds");
    }
    if (named->state_ == Member::State::reported) chosen = named;
  });
  return chosen;
}

Ranking::Member* Ranking::least_recent() const {
  return (reported_.empty() ? unreported_ : reported_).first();
}

void Ranking::set_policy(Policy policy) {
  std::unique_ptr<EvictionPolicy> fresh = policy.make();
  bytes_per_member_ = std::min(ByteCount{fresh->bytes_per_entry()}, kMostPerMember);
  policy_ = std::move(fresh);
  kind_ = std::move(policy);
  unreported_.for_each([this](Member& member) { reported_.push_back(member); });
  reported_.for_each([this](Member& member) { mark_added(member); });
}

void Ranking::restart() {
  call_policy([&] { set_policy(kind_); });
}

void Ranking::catch_up() {
  for (int count = 0; count < kMostReportedAtOnce && !unreported_.empty(); ++count) {
    Member& member = unreported_.front();
    const bool is_new = member.state_ == Member::State::added;
    reported_.push_back(member);
    member.state_ = Member::State::reported;
    call_policy([&] { is_new ? policy_->insert(entry_of(member)) : policy_->touch(*member.key); });
  }
}

void Ranking::mark_added(Member& member) {
  unreported_.push_back(member);
  member.state_ = Member::State::added;
}

void Ranking::fall_back(std::string_view reason) {
  warn_(fmt::format("the eviction policy {} failed, so lru takes over: {}", kind_.name(), reason));
  set_policy("lru");
}

}  // namespace jitkeep
