#include <algorithm>
#include <memory>

#include "command.h"
#include "jit/mlir_image.h"
#include "jit/worker/pool.h"
#include "store_access.h"
#include "support/fail.h"
#include "support/text.h"
#include "support/units.h"
#include "table.h"

namespace jitkeep::cachectl {
namespace {

std::string check_digest(const std::string& text) {
  const bool hex = text.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
  return hex && !text.empty() && text.size() <= 2 * sizeof(Digest)
             ? ""
             : "give a digest, or its first digits, from cachectl list";
}

/// The variants of the one request that the digits name, the last used first.
std::vector<EntrySummary> find_variants(std::optional<store::Connection>& store,
                                        const std::string& digits) {
  std::vector<EntrySummary> found;
  if (store) {
    found = read_entries(
        *store, [&](const ReadableKey& key) { return to_hex(key.id.request).starts_with(digits); });
  }
  if (found.empty()) fail(ErrorCode::invalid_argument, "no entry's digest starts with {}", digits);
  const Digest& first = found.front().label.key.id.request;
  if (const Digest& last = found.back().label.key.id.request; last != first) {
    fail(ErrorCode::invalid_argument,
         "{} starts the digests of {}, such as {} and {}; give more digits", digits,
         count_entries(found.size()), to_short_hex(first), to_short_hex(last));
  }
  std::ranges::sort(found, std::greater(), [](const auto& entry) { return entry.usage.last_used; });
  return found;
}

/// The rest of an entry is still worth showing where no compiler is installed.
std::string disassemble(Bytes kernel, const Settings& settings) {
  worker::Pool workers({.program = settings.helper_directory() / worker::kMlirProgram,
                        .timeout = settings.compile_timeout()});
  try {
    return workers.ask(worker::Disassemble{std::move(kernel)}).reply;
  } catch (const Error& error) {
    return fmt::format("(not available: {})\n", error.what());
  }
}

struct Listing {
  std::string ir;
  std::string assembly;
};

Listing listing_of(const store::Inspect::Contents& contents, const Settings& settings) {
  const std::string& ir = contents.ir;
  const Bytes payload = unseal_record<Artifact>(contents.artifact).payload;
  if (payload.starts_with(KernelImage::kFormat.magic)) return {ir, disassemble(payload, settings)};
  if (payload.starts_with(MlirImage::kFormat.magic)) {
    return {ir, disassemble(unseal_record<MlirImage>(payload).kernel, settings)};
  }
  if (const std::size_t ptx = ir.rfind(worker::kStartOfPtx); ptx != std::string::npos) {
    return {ir.substr(0, ptx), ir.substr(ptx + worker::kStartOfPtx.size())};
  }
  return {};  // An object of the user's own.
}

Report show(const Settings& settings, const std::string& digits) {
  auto store = open_store(settings);
  const std::vector<EntrySummary> variants = find_variants(store, lowercase(digits));
  const auto& [label, usage] = variants.front();
  const auto contents = store->ask(store::Inspect{label.key.id});
  if (!contents) fail(ErrorCode::invalid_argument, "entry {} has just been removed", digits);
  const auto [ir, assembly] = listing_of(*contents, settings);

  Json json = to_json(variants.front());
  Table summary("ll");
  summary.add({"function", label.key.function + label.key.signature});
  summary.add({"digest", to_hex(label.key.id.request)});
  summary.add({"size", format_size(usage.size)});
  summary.add(
      {"compiled", format_age(label.created) + ", in " + format_duration(label.compile_time)});
  summary.add({"disk hits", format_count(usage.hits)});
  json["other_variants"] = Json::array();
  for (const EntrySummary& other : std::span(variants).subspan(1)) {
    json["other_variants"].push_back(to_json(other));
    const std::vector<Field>& fields = other.label.key.variant;
    summary.add(
        {"also built", fmt::format("for {} by {}", find_field(fields, "target").value_or("?"),
                                   find_field(fields, "compiler").value_or("?"))});
  }

  Table key("ll");
  for (const auto* level : {&label.key.request, &label.key.variant}) {
    for (const Field& field : *level) {
      if (!field.is_data()) key.add({field.name, field.value});
      json["key"][field.name] = field.value;
    }
  }
  json["ir"] = ir;
  json["assembly"] = assembly;
  const auto section = [](std::string_view title, std::string_view body) {
    return body.empty() ? "" : fmt::format("\n{}\n{}", emphasised(title), body);
  };
  return {.json = json,
          .text = summary.text() + section("KEY", key.text()) + section("IR", printable_lines(ir)) +
                  section("ASSEMBLY", printable_lines(assembly))};
}

}  // namespace

Action define_show(CLI::App& command) {
  const auto digits = std::make_shared<std::string>();
  command.add_option("DIGEST", *digits, "A digest from cachectl list, or its first digits")
      ->required()
      ->check(check_digest);
  return [digits](const Settings& settings) { return show(settings, *digits); };
}

}  // namespace jitkeep::cachectl
