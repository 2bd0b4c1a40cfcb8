#include "cache/control/control_channel.h"

#include <unistd.h>

#include <utility>

namespace jitkeep {

ControlChannel::ControlChannel(store::Client& store, store::Registration::CommandHandler handler,
                               Log log)
    : store_(store), handler_(std::move(handler)), log_(log) {
  store.on_connect(std::bind_front(&ControlChannel::register_process, this));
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

bool ControlChannel::register_process(store::Connection& connection) {
  State& state = state_.get();
  state.has_opened = true;
  // A store that was killed may not have closed all its sockets yet.
  const bool is_same_store =
      std::exchange(state.store_pid, connection.store_pid()) == connection.store_pid();
  if (is_same_store && state.registration && state.registration->alive()) return false;
  try {
    state.registration =
        std::make_unique<store::Registration>(std::move(connection), state.started, handler_);
  } catch (const Error& error) {
    note_failure(error);
  }
  return true;
}

void ControlChannel::note_failure(const Error& error) const {
  log_.info(fmt::format("cachectl will not list this process: {}", error.what()));
}

}  // namespace jitkeep
