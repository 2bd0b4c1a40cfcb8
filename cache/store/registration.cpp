#include "cache/store/registration.h"

#include <unistd.h>

#include <cerrno>
#include <exception>

#include "support/thread.h"

namespace jitkeep::store {
namespace {

Channel register_process(Connection connection) {
  connection.ask(Register{.pid = getpid(), .program = program_invocation_short_name});
  Channel channel = std::move(connection).into_channel();
  channel.set_timeout(kForever);
  return channel;
}

}  // namespace

Registration::Registration(Connection connection, std::function<Counters()> report)
    : channel_(register_process(std::move(connection))),
      thread_(start_background_thread("jitkeep-report",
                                      [this, report = std::move(report)] { answer(report); })) {}

Registration::~Registration() {
  channel_.hang_up();
  thread_.join();
}

void Registration::answer(const std::function<Counters()>& report) {
  try {
    while (const std::optional<ByteView> command = channel_.receive()) {
      decode<Command>(*command);
      channel_.send(encode(report()));
    }
  } catch (const std::exception&) {
    channel_.hang_up();
  }
}

}  // namespace jitkeep::store
