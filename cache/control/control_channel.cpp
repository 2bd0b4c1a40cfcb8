#include "cache/control/control_channel.h"

#include <unistd.h>

namespace jitkeep {

ControlChannel::ControlChannel(store::Client& store, store::Registration::CommandHandler handler,
                               Log log)
    : store_(store), handler_(std::move(handler)), log_(log) {
  store.before_connecting([this](const store::Location& location) { register_process(location); });
}

void ControlChannel::open() {
  try {
    if (store_.is_enabled() && !state_.get().has_opened.exchange(true)) store_.open_connection();
  } catch (const Error& error) {
    note_failure(error);
  }
}

void ControlChannel::report_now() {
  if (store_.is_enabled()) store_.ask(store::SendCommand{store::Report(), getpid()});
}

// A store that cannot be reached is the client's to report, so that error passes through.
void ControlChannel::register_process(const store::Location& location) {
  State& state = state_.get();
  state.has_opened = true;
  if (state.registration && state.registration->alive()) return;
  store::Connection connection = store::Connection::open(location);
  try {
    state.registration =
        std::make_unique<store::Registration>(std::move(connection), state.started, handler_);
  } catch (const Error& error) {
    note_failure(error);
  }
}

void ControlChannel::note_failure(const Error& error) const {
  log_.info(fmt::format("cachectl will not list this process: {}", error.what()));
}

}  // namespace jitkeep
