#include "cache/disk/server/process_registry.h"

#include <algorithm>

#include "support/encoding/codec.h"
#include "support/fail.h"

namespace jitkeep::store {
namespace {

/// So that the socket of a stopped process cannot fill.
constexpr std::size_t kMostUnanswered = 4;
constexpr Duration kStartupTime = std::chrono::seconds(30);
constexpr Duration kReportInterval = std::chrono::seconds(1);

}  // namespace

void ProcessRegistry::serve(const RunId& identity, Channel& channel) {
  MutexLock lock(mutex_);
  // Under the lock, so that no command misses a confirmed process or gets in before the
  // confirmation.
  channel.send(encode(Answer<Register>(Done())));
  const auto member = members_.insert(members_.end(), {identity, &channel});
  send(*member, Report());
  lock.unlock();

  bool ended_cleanly = false;
  succeeds([&] {
    while (const std::optional<ByteView> message = channel.receive()) {
      auto status = decode<Status>(*message);
      log_.update(identity, status);
      ended_cleanly = status.is_last;
      if (ended_cleanly) break;
      status.journal.clear();
      const MutexLock answering(mutex_);
      if (member->unanswered.empty()) break;
      member->unanswered.front()->status = std::move(status);
      member->unanswered.pop_front();
      changed_.notify_all();
    }
  });

  log_.end(identity);
  if (ended_cleanly) log_.save();
  lock.lock();
  members_.erase(member);
  channel.hang_up();
  changed_.notify_all();
}

std::vector<LiveProcess> ProcessRegistry::send_command(const SendCommand& request,
                                                       Duration timeout) {
  const MutexLock lock(mutex_);
  std::vector<Slot> slots;
  for (Member& member : members_) {
    if (request.pid == SendCommand::kEveryone || request.pid == member.identity.pid)
      slots.push_back(send(member, request.command));
  }
  const auto is_pending = [](const Slot& slot) { return slot.use_count() > 1; };
  const Clock::time_point deadline = Clock::now() + timeout;
  while (std::ranges::any_of(slots, is_pending) && changed_.wait(mutex_, deadline)) continue;

  std::vector<LiveProcess> processes;
  for (const Slot& slot : slots) {
    if (std::ranges::count(members_, slot->identity, &Member::identity) > 0)
      processes.push_back(*slot);
  }
  return processes;
}

void ProcessRegistry::ask_for_reports() {
  const MutexLock lock(mutex_);
  for (Member& member : members_) {
    const bool is_starting = unix_time() - member.identity.started < kStartupTime;
    if (member.unanswered.empty() &&
        member.since_asked.elapsed() > kReportInterval / (is_starting ? 5 : 1))
      send(member, Report());
  }
}

ProcessRegistry::Slot ProcessRegistry::send(Member& member, const Command& command) {
  auto slot = std::make_shared<LiveProcess>(LiveProcess{member.identity, std::nullopt});
  if (member.unanswered.size() >= kMostUnanswered) return slot;
  member.since_asked = {};
  member.unanswered.push_back(slot);
  succeeds([&] { member.channel->send(encode(command)); });  // Or `serve` will see it leave.
  return slot;
}

}  // namespace jitkeep::store
