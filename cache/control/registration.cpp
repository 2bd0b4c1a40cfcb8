#include "cache/control/registration.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <exception>
#include <set>

#include "support/process/exit_guard.h"

namespace jitkeep::store {
namespace {

constexpr Duration kLongestShutdown = std::chrono::seconds(1);

constinit Mutex registrations_mutex;
constinit NoDestructor<std::set<Registration*>> registrations GUARDED_BY(registrations_mutex);

constinit Mutex name_mutex;
constinit NoDestructor<std::string> given_name GUARDED_BY(name_mutex);

std::string program_name() {
  const MutexLock lock(name_mutex);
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
  const MutexLock lock(name_mutex);
  given_name.get() = std::move(name);
}

Registration::Registration(Connection connection, Duration started, CommandHandler handle_command)
    : pid_(getpid()),
      handle_command_(std::move(handle_command)),
      channel_(register_process(std::move(connection), started)) {
  ExitGuard::install();
  const MutexLock lock(registrations_mutex);
  [[maybe_unused]] static const int registered = std::atexit(unregister_at_exit);
  runner_.repeat({}, [this] {
    serve();
    return std::nullopt;
  });
  registrations.get().insert(this);
}

Registration::~Registration() {
  MutexLock lock(registrations_mutex);
  registrations.get().erase(this);
  lock.unlock();
  unregister();
}

void Registration::unregister_at_exit() {
  const MutexLock lock(registrations_mutex);
  for (Registration* const registration : registrations.get()) {
    if (registration->pid_ == getpid()) registration->unregister();
  }
}

// The store hangs up once it has saved the run, so whoever then removes the directory meets no
// write.
void Registration::unregister() {
  is_closing_ = true;
  channel_.stop_receiving();
  channel_.wait_for_peer_to_hang_up(kLongestShutdown);
  channel_.hang_up();
}

void Registration::serve() {
  try {
    while (const std::optional<ByteView> message = channel_.receive()) {
      const auto command = decode<Command>(*message);
      if (const ExitGuard guard; guard) answer(command, /*is_last=*/false);
    }
    if (is_closing_) answer(Report(), /*is_last=*/true);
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
