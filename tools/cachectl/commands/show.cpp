#include <memory>

#include "cachectl/command.h"
#include "cachectl/output/table.h"
#include "cachectl/selection.h"
#include "cachectl/store_access.h"
#include "jit/mlir_image.h"
#include "jit/worker/pool.h"
#include "support/fail.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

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
  return {ir, ""};  // An object of the user's own, or a framework's.
}

Report show(const Settings& settings, const std::string& digits) {
  auto store = open_store(settings);
  const std::vector<EntrySummary> variants = variants_named(store, digits);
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
    return body.empty() ? "" : fmt::format("\n{}\n{}", bold(title), body);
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
      ->check(digest_problem);
  return [digits](const Settings& settings) { return show(settings, *digits); };
}

}  // namespace jitkeep::cachectl
