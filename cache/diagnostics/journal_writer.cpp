#include "cache/diagnostics/journal_writer.h"

#include <algorithm>

#include "cache/diagnostics/advice.h"
#include "support/process/process_id.h"
#include "support/text/units.h"

namespace jitkeep {
namespace {

constexpr std::uint64_t kMostRemembered = 8192;

/// Its signature and its part of the policy's history, or else a framework's traces.
ByteCount beside_an_entry(ByteCount size, FrontEnd front_end) {
  return front_end == FrontEnd::adapter ? size / 2 : 1_KiB;
}

Reason evicted_under(const MemoryTier::Limits& limits) {
  const bool by_count = limits.entries != kUnlimited;
  const char* const variable = by_count ? kCountLimit : kByteLimit;
  return {Cause::evicted,
          fmt::format("it was evicted under a {} of {}", variable,
                      by_count ? format_count(limits.entries) : format_size(limits.bytes)),
          {variable}};
}

bool is_power_of_ten(std::uint64_t number) {
  while (number >= 10 && number % 10 == 0) number /= 10;
  return number == 1;
}

}  // namespace

std::optional<Reason> JournalWriter::why_absent(const Digest& key) {
  const std::optional<MemoryTier::Limits> limits = memory_.limits_that_evicted();
  switch (memory_.why_absent(key)) {
    case EvictionCause::evicted: return evicted_under(limits.value_or(MemoryTier::Limits()));
    case EvictionCause::idle:
      return {{Cause::idle, "it was idle, and released for JITKEEP_MEMORY_SOFT_LIMIT"}};
    case EvictionCause::no_room:
      return {{Cause::too_large,
               fmt::format("there was no room to keep it under a {} of {}", kByteLimit,
                           format_size(memory_.limit())),
               {kByteLimit}}};
    case EvictionCause::unknown: break;
  }
  const MutexLock lock(mutex_);
  const std::optional<GhostTable::Stamp> stamp = seen_.stamp_of(key);
  if (!stamp) return std::nullopt;
  if (limits && *stamp / 2 > cleared_at_) return evicted_under(*limits);
  return {{Cause::cleared, "it was cleared from memory"}};
}

void JournalWriter::note_trace(std::string_view function) {
  const MutexLock lock(mutex_);
  ++own_journal().function(function).traces;
}

void JournalWriter::note_compile_start(std::string_view function) {
  const MutexLock lock(mutex_);
  ++own_journal().function(function).compiles_in_flight;
}

std::string JournalWriter::add(Journal::Miss miss, FrontEnd front_end,
                               std::span<const std::string> subjects,
                               const std::optional<NewEntry>& entry) {
  const MemoryTier::Limits limits =
      memory_.limits_that_evicted().value_or(MemoryTier::Limits{.bytes = memory_.limit()});
  const MutexLock lock(mutex_);
  Journal::Function& function = own_journal().function(miss.function);
  function.front_end = front_end;
  if (miss.origin == Origin::compiled && function.compiles_in_flight > 0)
    --function.compiles_in_flight;
  if (entry) count(*entry, miss, front_end, limits);
  const Journal::Tally& tally = journal_.add(std::move(miss), subjects);
  return is_power_of_ten(tally.misses) ? advice_for(tally, front_end, journal_) : "";
}

void JournalWriter::count(const NewEntry& entry, const Journal::Miss& miss, FrontEnd front_end,
                          const MemoryTier::Limits& limits) {
  const ByteCount size = entry.size + beside_an_entry(entry.size, front_end);
  const std::optional<GhostTable::Stamp> stamp = seen_.stamp_of(entry.key);
  const bool returns = was_pushed_out(miss.cause);
  const bool had_returned = stamp.value_or(0) % 2 == 1;
  if (returns && had_returned) returned_again_ += size;
  if (returns && !had_returned) returned_ = {returned_.bytes + size, returned_.entries + 1};
  if (!stamp && !returns && miss.cause != Cause::idle) {
    distinct_ = {distinct_.bytes + size, distinct_.entries + 1};
    Journal::Function& function = journal_.function(miss.function);
    ++function.variants;
    function.bytes += entry.size;
  }
  // Twice the room, as a bucket of the table may fill before the others.
  seen_.make_room_for(std::min(2 * distinct_.entries + 64, kMostRemembered));
  seen_.put(entry.key, 2 * ++clock_ + (returns || had_returned ? 1 : 0));
  if (!returns) return;

  // Scratch memory and miss records may take a fifth of a limit.
  const ByteCount limit = std::min(limits.bytes, distinct_.bytes);
  journal_.bytes_needed = std::min(distinct_.bytes, limit + returned_.bytes) / 4 * 5;
  if (limits.bytes != ByteCount::unlimited())
    journal_.bytes_needed = std::max(journal_.bytes_needed, limits.bytes / 4 * 5);
  journal_.entries_needed =
      std::min(distinct_.entries, std::min(limits.entries, distinct_.entries) + returned_.entries);
}

void JournalWriter::note_clear() {
  const MutexLock lock(mutex_);
  cleared_at_ = clock_;
}

bool JournalWriter::is_thrashing() {
  const MutexLock lock(mutex_);
  return returned_again_ >
         std::max(returned_.bytes, std::min(memory_.limit(), distinct_.bytes) / 2);
}

Journal JournalWriter::journal() {
  const MutexLock lock(mutex_);
  return own_journal();
}

Bytes JournalWriter::sealed_journal() {
  const MutexLock lock(mutex_);
  return seal_record(own_journal());
}

std::uint64_t JournalWriter::compiles_in_flight() {
  const MutexLock lock(mutex_);
  std::uint64_t count = 0;
  for (const Journal::Function& function : own_journal().functions)
    count += function.compiles_in_flight;
  return count;
}

// A forked child inherits the history, but none of the compiles under way.
Journal& JournalWriter::own_journal() {
  if (std::exchange(pid_, process_id()) != process_id()) {
    for (Journal::Function& function : journal_.functions) function.compiles_in_flight = 0;
  }
  return journal_;
}

}  // namespace jitkeep
