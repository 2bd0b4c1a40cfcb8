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

/// In the order of their IDs, with one page of them in memory.
void for_each_entry(store::Connection& store, const std::function<void(EntrySummary&)>& visit);

/// The fields that `list` and `show` share.
Json to_json(const EntrySummary& entry);

/// "3.2 min ago"
std::string format_age(Duration unix_time);

}  // namespace jitkeep::cachectl
