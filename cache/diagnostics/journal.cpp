#include "cache/diagnostics/journal.h"

#include <algorithm>
#include <utility>

#include "support/encoding/digest.h"
#include "support/fail.h"

namespace jitkeep {
namespace {

constexpr std::size_t kLongestText = 240;
constexpr std::size_t kMostSubjects = 8;

/// Texts that differ still do.
std::string shortened(std::string text) {
  if (text.size() <= kLongestText) return text;
  const std::string end = "... " + to_short_hex(digest_of(text));
  return text.substr(0, kLongestText - end.size()) + end;
}

ByteView take_packed(ByteView& rest) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(rest[at]); };
  const std::size_t end = rest.size() < 2 ? 2 : 2 + byte(0) + 256U * byte(1);
  if (end > rest.size()) fail(ErrorCode::corrupt_data, "a journal ends within a miss");
  return std::exchange(rest, rest.substr(end)).substr(2, end - 2);
}

/// Folds the cheapest of the functions that have been quiet longest into the others.
void make_room(std::vector<Journal::Function>& functions) {
  if (functions[0].name != Journal::kOthers)
    functions.insert(functions.begin(), {.name = std::string(Journal::kOthers)});
  while (functions.size() >= Journal::kMostFunctions) {
    const auto gone = std::ranges::min_element(
        functions.begin() + 1, functions.begin() + Journal::kMostFunctions / 2, {},
        [](const auto& function) {
          return std::pair(function.compiles_in_flight, function.compile_time);
        });
    Journal::Function& others = functions[0];
    others.variants += gone->variants;
    others.bytes += gone->bytes;
    others.traces += gone->traces;
    others.compiles += gone->compiles;
    others.failed_compiles += gone->failed_compiles;
    others.loads += gone->loads;
    others.compile_time += gone->compile_time;
    functions.erase(gone);
  }
}

}  // namespace

Journal::Function& Journal::function(std::string_view name) {
  if (!functions.empty() && functions.back().name == name) return functions.back();
  std::string kept = shortened(std::string(name));
  const auto found = std::ranges::find(functions, kept, &Function::name);
  if (found != functions.end()) {
    std::ranges::rotate(found, found + 1, functions.end());
    return functions.back();
  }
  if (functions.size() >= kMostFunctions) make_room(functions);
  return functions.emplace_back(Function{.name = std::move(kept)});
}

const Journal::Tally& Journal::add(Miss miss, std::span<const std::string> subjects) {
  Function& record = function(miss.function);
  miss.function = record.name;
  miss.signature = shortened(std::move(miss.signature));
  miss.reason = shortened(std::move(miss.reason));
  if (miss.origin == Origin::compiled) {
    ++(miss.failed ? record.failed_compiles : record.compiles);
    record.compile_time += miss.time;
  } else {
    ++record.loads;
  }

  const auto found = std::ranges::find(record.tallies, miss.cause, &Tally::cause);
  Tally& tally =
      found != record.tallies.end() ? *found : record.tallies.emplace_back(Tally{miss.cause});
  ++tally.misses;
  tally.time += miss.time;
  tally.latest_reason = miss.reason;
  for (const std::string& whole : subjects) {
    std::string subject = shortened(whole);
    if (tally.subjects.size() < kMostSubjects && std::ranges::count(tally.subjects, subject) == 0)
      tally.subjects.push_back(std::move(subject));
  }

  const Bytes encoded = encode(miss);
  ByteView kept = packed_misses;
  while (kept.size() + 2 + encoded.size() > kRoomForMisses.value) take_packed(kept);
  packed_misses.erase(0, packed_misses.size() - kept.size());
  packed_misses.reserve(kRoomForMisses.value);
  packed_misses += {static_cast<char>(encoded.size()), static_cast<char>(encoded.size() >> 8U)};
  packed_misses += encoded;
  return tally;
}

std::vector<Journal::Miss> Journal::misses() const {
  std::vector<Miss> all;
  for (ByteView rest = packed_misses; !rest.empty();)
    all.push_back(decode<Miss>(take_packed(rest)));
  return all;
}

}  // namespace jitkeep
