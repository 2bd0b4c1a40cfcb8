#pragma once

#include <functional>
#include <optional>

#include "cache/disk/client/connection.h"
#include "command.h"

namespace jitkeep::cachectl {

/// Nothing if the directory has no store yet. Looking never creates one, or changes its limit.
std::optional<store::Connection> open_store(const Settings& settings);

/// As a program would: it makes the directory, and keeps to the limit that the settings name.
store::Connection create_store(const Settings& settings);

/// The reply is empty if there is no store.
template <class Message>
Message::Reply ask(std::optional<store::Connection>& store, Message message) {
  return store ? store->ask(std::move(message)) : typename Message::Reply();
}

/// In the order of their IDs, with one page of them in memory.
void for_each_entry(std::optional<store::Connection>& store,
                    const std::function<void(EntrySummary&)>& visit);

/// The fields that `list` and `show` share.
Json to_json(const EntrySummary& entry);

/// "3.2 min ago"
std::string format_age(Duration unix_time);

}  // namespace jitkeep::cachectl
