#include "analysis/frameworks.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

std::string advice_to_run_under(std::string_view limit) {
  return fmt::format(
      "Give the cache a limit, with no edit to the program: "
      "JITKEEP_MEMORY_LIMIT={} cachectl run COMMAND...",
      limit);
}

Diagnosis as_its_cache(std::string framework, std::string summary, std::string evidence,
                       std::string advice, const Trend& growth) {
  return {.verdict = Verdict::cache,
          .framework = std::move(framework),
          .summary = std::move(summary),
          .evidence = {std::move(evidence)},
          .advice = std::move(advice),
          .doubt = std::string(growth.doubt),
          .growth = {static_cast<std::uint64_t>(growth.growth)}};
}

/// How many more of something the heap has at the end. Nothing unless those can account for its
/// growth, at `bytes_each`.
std::optional<std::uint64_t> gain_in(std::span<const Inspection> inspections,
                                     std::uint64_t Inspection::* count, double bytes_each) {
  constexpr std::uint64_t kFewest = 10;
  if (inspections.empty()) return std::nullopt;
  const Inspection& first = inspections.front();
  const Inspection& last = inspections.back();
  if (last.*count < first.*count + kFewest) return std::nullopt;
  const std::uint64_t gain = last.*count - first.*count;
  if (bytes_of(last.own - first.own) > bytes_each * static_cast<double>(gain)) return std::nullopt;
  return gain;
}

/// Each call defines classes, which ctypes keeps.
bool blame_catalyst(Diagnosis& diagnosis, std::span<const Inspection> inspections,
                    const Trend& growth) {
  // A call keeps 9 kB for each such class, and more if it has few arrays.
  constexpr double kBytesPerClass = 32 << 10;
  if (inspections.size() < 2) {
    diagnosis.evidence.emplace_back(
        "It has Catalyst, which can leak, but its memory cannot be read to check that. Run doctor "
        "as root, or the program under cachectl run.");
    return false;
  }
  const auto classes = gain_in(inspections, &Inspection::catalyst_classes, kBytesPerClass);
  if (!classes) return false;

  const Inspection& first = inspections.front();
  const Inspection& last = inspections.back();
  diagnosis.verdict = Verdict::leak;
  diagnosis.framework = "catalyst";
  diagnosis.growth = {static_cast<std::uint64_t>(growth.growth)};
  diagnosis.rate = {
      static_cast<std::uint64_t>(bytes_of(last.own - first.own) / (last.seconds - first.seconds))};
  diagnosis.summary =
      fmt::format("each call of a qjit function leaks ctypes classes, at {} a second",
                  format_size(diagnosis.rate));
  diagnosis.evidence.push_back(fmt::format("Its memory gained {} of Catalyst's classes for arrays.",
                                           format_count(*classes)));
  diagnosis.advice = "jitkeep frees them, with no edit to the program: cachectl run COMMAND...";
  return true;
}

/// Most executables have mappings of their own.
std::optional<std::string> new_jax_code(std::span<const Reading> readings, const Trend& growth) {
  // Twice the most that it has been seen to keep for each.
  constexpr double kBytesPerMapping = 3 << 20;
  const std::int64_t mappings = readings.back().code.mappings - readings.front().code.mappings;
  if (mappings <= 1 || growth.growth >= kBytesPerMapping * static_cast<double>(mappings))
    return std::nullopt;
  return counted(mappings, "new mapping") + " of generated code";
}

/// One that only calls a library, as XLA's do for large arrays, shows only in the heap.
std::optional<std::string> new_jax_modules(std::span<const Inspection> inspections) {
  constexpr double kBytesPerName = 640 << 10;  // Twice the most that has been seen, too.
  if (!gain_in(inspections, &Inspection::jax_modules, kBytesPerName)) return std::nullopt;
  return "the number of compiled modules in its heap";
}

bool blame_jax(Diagnosis& diagnosis, std::span<const Reading> readings,
               std::span<const Inspection> inspections, const Trend& growth) {
  std::optional<std::string> grown = new_jax_code(readings, growth);
  if (!grown) grown = new_jax_modules(inspections);
  if (!grown) {
    if (diagnosis.verdict != Verdict::leak) return false;
    diagnosis.evidence.emplace_back(
        inspections.empty()
            ? "JAX generated too little code to account for that, but it also keeps "
              "executables with none. Watch again under cachectl run to be sure."
            : "JAX compiled too little meanwhile to account for that.");
    return false;
  }
  diagnosis =
      as_its_cache("jax", "the likely cause is JAX's compile cache, which has no limit",
                   fmt::format("It has loaded JAX, and its memory grew along with {}.", *grown),
                   advice_to_run_under("512MiB"), growth);
  return true;
}

/// By the troughs of each half, as a step's tensors come and go. Nothing if the heap was not read.
std::optional<double> growth_in_use_beside_code(std::span<const Inspection> inspections) {
  constexpr std::ptrdiff_t kFewest = 6;
  std::vector<double> amounts;
  std::vector<ByteCount> codes;
  for (const Inspection& one : inspections) {
    if (!one.heap_free || one.code == ByteCount{}) continue;
    // A primitive takes less than half of the addresses that its code reserves.
    amounts.push_back(bytes_of(one.own) - bytes_of(*one.heap_free) - bytes_of(one.code) / 2);
    codes.push_back(one.code);
  }
  if (amounts.size() < 2) return std::nullopt;
  // That allowance hides a leak while the cache fills. So go by the time after, if there is enough.
  const auto is_full = [&](ByteCount code) { return code >= codes.back() / 10 * 9; };
  const std::ptrdiff_t while_full = codes.end() - std::ranges::find_if(codes, is_full);
  const auto watched = std::span(amounts).last(while_full >= kFewest ? while_full : amounts.size());
  const std::size_t half = watched.size() / 2;
  const double rise = std::ranges::min(watched.last(half)) - std::ranges::min(watched.first(half));
  return rise / static_cast<double>(watched.size() - half) * static_cast<double>(amounts.size());
}

/// Its cache is full within seconds. But each new primitive is a small block among large tensors,
/// so the heap goes on growing, and most of that is free.
bool blame_onednn(Diagnosis& diagnosis, std::span<const Reading> readings,
                  std::span<const Inspection> inspections, const Trend& growth) {
  constexpr ByteCount kLeastCode = 64_MiB;  // That of 256 kernels.
  constexpr int kFewestChanges = 3;
  const ByteCount code = readings.back().code.size;
  int changes = 0;
  for (std::size_t at = readings.size() * 2 / 3; at + 1 < readings.size(); ++at)
    changes += readings[at].code.layout != readings[at + 1].code.layout ? 1 : 0;
  if (code < kLeastCode || changes < kFewestChanges) return false;

  const auto began = std::ranges::find_if(
      readings, [](const Reading& reading) { return reading.code.mappings > 0; });
  const double since = std::min(growth.growth, bytes_of(readings.back().own - began->own));
  const bool spans_watch =
      !inspections.empty() && inspections.back().seconds > readings.back().seconds / 2;
  const std::optional<double> in_use =
      spans_watch ? growth_in_use_beside_code(inspections) : std::nullopt;
  if (in_use ? *in_use > since / 2 : since > bytes_of(code)) {
    diagnosis.evidence.emplace_back("oneDNN's cache is busy too, but does not account for that.");
    return false;
  }
  diagnosis = as_its_cache(
      "onednn",
      "the likely cause is oneDNN's cache of primitives, which counts entries and not bytes",
      fmt::format(
          "oneDNN kept generating code for new shapes, and has {} of addresses for it.{}",
          format_size(code),
          in_use ? " Most of the growth is that code, and free heap between its primitives." : ""),
      advice_to_run_under("64MiB") + " Outside PyTorch, lower ONEDNN_PRIMITIVE_CACHE_CAPACITY.",
      growth);
  return true;
}

}  // namespace

void blame_framework(Diagnosis& diagnosis, std::span<const Reading> readings,
                     const Frameworks& frameworks, const Trend& growth) {
  if (frameworks.catalyst && blame_catalyst(diagnosis, frameworks.inspections, growth)) return;
  if (frameworks.jax && !readings.back().limit &&
      blame_jax(diagnosis, readings, frameworks.inspections, growth))
    return;
  if (frameworks.onednn) blame_onednn(diagnosis, readings, frameworks.inspections, growth);
}

}  // namespace jitkeep::cachectl
