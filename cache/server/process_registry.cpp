#include "cache/server/process_registry.h"

#include <algorithm>

#include "support/codec.h"

namespace jitkeep::store {

void ProcessRegistry::attend(const Register& identity, Channel& channel) {
  std::unique_lock lock(mutex_);
  // Under the lock, so that no poll misses a confirmed process or gets in before the confirmation.
  channel.send(encode(Answer<Register>(Done())));
  const auto member = members_.insert(
      members_.end(), {.process = {.identity = identity, .counters = {}}, .channel = &channel});
  lock.unlock();
  try {
    while (const std::optional<ByteView> report = channel.receive()) {
      auto counters = decode<Counters>(*report);
      const std::scoped_lock updating(mutex_);
      member->process.counters = std::move(counters);
      member->asked = false;
      changed_.notify_all();
    }
  } catch (const Error&) {
    channel.hang_up();
  }
  lock.lock();
  members_.erase(member);
  changed_.notify_all();
}

std::vector<LiveProcess> ProcessRegistry::poll(Duration patience) {
  std::unique_lock lock(mutex_);
  for (Member& member : members_) {
    if (std::exchange(member.asked, true)) continue;
    try {
      member.channel->send(encode(Command(Report())));
    } catch (const Error&) {
      member.channel->hang_up();
    }
  }
  changed_.wait_for(lock, patience, [&] { return std::ranges::none_of(members_, &Member::asked); });

  std::vector<LiveProcess> processes;
  for (const Member& member : members_) {
    processes.push_back(member.process);
    if (member.asked) processes.back().counters.reset();
  }
  return processes;
}

}  // namespace jitkeep::store
