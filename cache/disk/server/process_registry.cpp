#include "cache/disk/server/process_registry.h"

#include <algorithm>

#include "support/encoding/codec.h"

namespace jitkeep::store {
namespace {

/// So that the socket of a stopped process cannot fill.
constexpr std::size_t kMostUnanswered = 4;
constexpr Duration kYouth = std::chrono::seconds(30);
constexpr Duration kReportInterval = std::chrono::seconds(1);

}  // namespace

void ProcessRegistry::serve(const RunId& identity, Channel& channel) {
  std::unique_lock lock(mutex_);
  // Under the lock, so that no command misses a confirmed process or gets in before the
  // confirmation.
  channel.send(encode(Answer<Register>(Done())));
  const auto member = members_.insert(members_.end(), {identity, &channel});
  send(*member, Report());
  lock.unlock();

  bool took_leave = false;
  try {
    while (const std::optional<ByteView> message = channel.receive()) {
      auto status = decode<Status>(*message);
      log_.update(identity, status);
      took_leave = status.is_last;
      if (took_leave) break;
      status.journal.clear();
      const std::scoped_lock answering(mutex_);
      if (member->unanswered.empty()) break;
      member->unanswered.front()->status = std::move(status);
      member->unanswered.pop_front();
      changed_.notify_all();
    }
  } catch (const Error&) {
    took_leave = false;
  }

  log_.end(identity);
  if (took_leave) log_.save();
  lock.lock();
  members_.erase(member);
  channel.hang_up();
  changed_.notify_all();
}

std::vector<LiveProcess> ProcessRegistry::send_command(const SendCommand& order,
                                                       Duration patience) {
  std::unique_lock lock(mutex_);
  std::vector<Slot> slots;
  for (Member& member : members_) {
    if (order.pid == SendCommand::kEveryone || order.pid == member.identity.pid)
      slots.push_back(send(member, order.command));
  }
  changed_.wait_for(lock, patience, [&] {
    return std::ranges::all_of(slots, [](const Slot& slot) { return slot.use_count() == 1; });
  });

  std::vector<LiveProcess> processes;
  for (const Slot& slot : slots) {
    if (std::ranges::count(members_, slot->identity, &Member::identity) > 0)
      processes.push_back(*slot);
  }
  return processes;
}

void ProcessRegistry::ask_for_reports() {
  const std::scoped_lock lock(mutex_);
  for (Member& member : members_) {
    const bool is_young = unix_time() - member.identity.started < kYouth;
    if (member.unanswered.empty() &&
        member.since_asked.elapsed() > kReportInterval / (is_young ? 5 : 1))
      send(member, Report());
  }
}

ProcessRegistry::Slot ProcessRegistry::send(Member& member, const Command& command) {
  auto slot = std::make_shared<LiveProcess>(LiveProcess{member.identity, std::nullopt});
  if (member.unanswered.size() >= kMostUnanswered) return slot;
  member.since_asked = {};
  member.unanswered.push_back(slot);
  try {
    member.channel->send(encode(command));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `serve` will see it leave.
  }
  return slot;
}

}  // namespace jitkeep::store
