#include "cache/diagnostics/advice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace jitkeep {
namespace {

struct AdviceTexts {
  std::string_view shape;
  std::string_view static_argument;
};

/// By FrontEnd.
constexpr auto kAdviceTexts = std::to_array<AdviceTexts>({
    {"Make {} dynamic, with jk::dynamic(array, axis).",
     "Pass {} at run time, as jk::Array::scalar(value), unless it decides a shape or an axis."},
    {"Make {} dynamic, with jitkeep.dynamic(array, axis).",
     "Pass {} at run time, as numpy.float32(value) or the like, unless it decides a shape or an "
     "axis."},
    {"Round {} with jitkeep.bucket, if a few lengths will do.",
     "If {} is a length, round it with jitkeep.bucket."},
    {"Pad {} to a few lengths, such as jitkeep.bucket(length).",
     "Take {} out of the static arguments, unless it decides a shape or an axis."},
});

/// "a, b and c"
std::string join_with_and(const std::vector<std::string>& items) {
  if (items.size() < 2) return items.empty() ? "it" : items[0];
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

/// Round, and as the variable takes it.
std::string as_setting(ByteCount size) {
  const std::uint64_t kib = round_up_in_steps(size.value / 1024 + 1, 8);
  return kib >= 8192 ? fmt::format("{}MiB", kib / 1024) : fmt::format("{}KiB", kib);
}

std::string limits_to_raise(const Journal::Tally& tally, const Journal& journal) {
  std::vector<std::string> limits;
  limits.reserve(tally.subjects.size());
  for (const std::string& variable : tally.subjects) {
    limits.push_back(variable + " to " +
                     (variable == kCountLimit ? std::to_string(journal.entries_needed)
                                              : as_setting(journal.bytes_needed)));
  }
  return fmt::format("Raise {}.", join_with_and(limits));
}

}  // namespace

std::string advice_for(const Journal::Tally& tally, FrontEnd front_end, const Journal& journal) {
  const std::string subjects = join_with_and(tally.subjects);
  const AdviceTexts& texts =
      kAdviceTexts.at(std::min(static_cast<std::size_t>(front_end), kAdviceTexts.size() - 1));
  switch (tally.cause) {
    case Cause::shape:
      if (tally.subjects.empty()) return "";
      return fmt::format(fmt::runtime(texts.shape), subjects);
    case Cause::type:
      return fmt::format("Give {} one dtype and rank before the call, if one will do.", subjects);
    case Cause::layout:
      return fmt::format("Give {} one layout: copy() makes a view contiguous.", subjects);
    case Cause::static_argument: return fmt::format(fmt::runtime(texts.static_argument), subjects);
    case Cause::capture:
      if (front_end == FrontEnd::memoize) return "Memoize it once, not for each closure.";
      return fmt::format("Pass {} at run time, as an argument: the body bakes in what it captures.",
                         front_end == FrontEnd::adapter ? "each value that changes" : subjects);
    case Cause::code:
      if (front_end == FrontEnd::adapter) return "";  // Libraries run many programs by one name.
      if (tally.misses < 3) return "";                // As after an edit.
      return "If values go into its source or options, pass them as arguments, or round them with "
             "jk::bucket. If these are different functions, name them apart.";
    case Cause::key: return "If its keys have lengths that vary, round them with jk::bucket.";
    case Cause::salt: return "Keep JITKEEP_SALT the same from run to run.";
    case Cause::header:
      return fmt::format("If {} is generated, keep times and paths out of it.", subjects);
    case Cause::compiler:
      return "After an upgrade, each kernel compiles once. Export bundles again.";
    case Cause::target: return "For a mixed fleet of CPUs, set one JITKEEP_TARGET on all.";
    case Cause::evicted:
    case Cause::too_large: return limits_to_raise(tally, journal);
    case Cause::idle: return "Raise JITKEEP_MEMORY_SOFT_LIMIT, or pin the kernel.";
    case Cause::cleared: return "Clear less often: the limit already bounds the memory.";
    case Cause::lost: return "Run cachectl verify.";
    case Cause::hash_seed:
      return "Give every run the same PYTHONHASHSEED, as cachectl run does: the order of a set can "
             "change the code.";
    case Cause::callback:
      return "Make the function that has the callback once, and call that one again.";
    case Cause::first_call:
    case Cause::stored: break;
  }
  return "";
}

Explanation explain(const Journal& journal) {
  Explanation explanation;
  const std::vector<Journal::Miss> misses = journal.misses();
  for (const Journal::Function& record : journal.functions) {
    Explanation::Function& function =
        explanation.functions.emplace_back(Explanation::Function{record.name,
                                                                 record.variants,
                                                                 record.bytes.value,
                                                                 record.traces,
                                                                 record.compiles,
                                                                 record.failed_compiles,
                                                                 record.compiles_in_flight,
                                                                 record.loads,
                                                                 record.compile_time,
                                                                 {},
                                                                 {}});
    for (const Journal::Tally& tally : record.tallies) {
      function.causes.push_back({tally.cause, tally.misses, tally.time, tally.latest_reason,
                                 advice_for(tally, record.front_end, journal)});
    }
    std::ranges::stable_sort(function.causes, std::greater(), &Explanation::Tally::time);
    for (const Journal::Miss& miss : misses) {
      if (miss.function != record.name) continue;
      function.misses.push_back({std::chrono::system_clock::time_point(miss.at), miss.signature,
                                 miss.cause, miss.reason, miss.origin, miss.failed, miss.time});
    }
  }
  std::ranges::stable_sort(explanation.functions, std::greater(), [](const auto& function) {
    return std::pair(function.compile_time, function.loads);
  });
  return explanation;
}

}  // namespace jitkeep
