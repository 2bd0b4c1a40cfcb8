#include "cache/control/registration.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <exception>
#include <set>

#include "support/process/chores.h"
#include "support/threads/thread.h"

namespace jitkeep::store {
namespace {

constexpr Duration kLongestFarewell = std::chrono::seconds(1);

constinit Mutex registrations_mutex;
constinit NoDestructor<std::set<Registration*>> registrations;

constinit Mutex name_mutex;
constinit NoDestructor<std::string> given_name;

std::string program_name() {
  const std::scoped_lock lock(name_mutex);
  return given_name.get().empty() ? program_invocation_short_name : given_name.get();
}

Channel register_process(Connection connection, Duration started) {
  connection.ask(Register{{getpid(), program_name(), started}});
  Channel channel = std::move(connection).into_channel();
  channel.set_timeout(kForever);
  return channel;
}

}  // namespace

void set_program_name(std::string name) {
  const std::scoped_lock lock(name_mutex);
  given_name.get() = std::move(name);
}

Registration::Registration(Connection connection, Duration started, CommandHandler handle_command)
    : pid_(getpid()),
      handle_command_(std::move(handle_command)),
      channel_(register_process(std::move(connection), started)) {
  stop_chores_at_exit();
  const std::scoped_lock lock(registrations_mutex);
  [[maybe_unused]] static const int registered = std::atexit(take_leave_at_exit);
  served_ = start_detached_thread("jitkeep-report", [this] { serve(); });
  registrations.get().insert(this);
}

Registration::~Registration() {
  std::unique_lock lock(registrations_mutex);
  registrations.get().erase(this);
  lock.unlock();
  take_leave();
  served_.wait();
}

void Registration::take_leave_at_exit() {
  const std::scoped_lock lock(registrations_mutex);
  for (Registration* const registration : registrations.get()) {
    if (registration->pid_ == getpid()) registration->take_leave();
  }
}

// The store hangs up once it has saved the run, so whoever then removes the directory meets no
// write.
void Registration::take_leave() {
  leaving_ = true;
  channel_.stop_receiving();
  channel_.wait_for_peer_to_hang_up(kLongestFarewell);
  channel_.hang_up();
}

void Registration::serve() {
  try {
    while (const std::optional<ByteView> message = channel_.receive()) {
      const auto command = decode<Command>(*message);
      attempt_chore([&] { answer(command, /*is_last=*/false); });
    }
    if (leaving_) answer(Report(), /*is_last=*/true);
  } catch (const std::exception&) {
    channel_.hang_up();
  }
}

void Registration::answer(const Command& command, bool is_last) {
  Status status = handle_command_(command);
  status.is_last = is_last;
  const std::uint64_t hash = hash_of(status.journal);
  if (std::exchange(journal_hash_, hash) == hash) status.journal.clear();
  channel_.send(encode(status));
}

}  // namespace jitkeep::store
