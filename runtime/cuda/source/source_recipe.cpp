#include "runtime/cuda/source/source_recipe.h"

#include <fmt/format.h>

#include <utility>

#include "jit/cuda/gpu_code.h"
#include "jit/cuda/kernel_types.h"
#include "runtime/describe.h"
#include "runtime/engine.h"

namespace jitkeep::gpu {
namespace {

Digest request_digest(const worker::CudaSource& source, const std::string& salt) {
  return digest_fields({{"cuda", source.code},
                        {"options", encode(source.options)},
                        {"name expressions", encode(source.name_expressions)},
                        {"salt", salt}});
}

}  // namespace

SourceRecipe::SourceRecipe(Engine& engine, const std::string& name, worker::CudaSource source,
                           std::string_view architecture, bool is_for_device)
    : KernelRecipe(name, request_digest(source, engine.settings().salt()), engine.compilers(),
                   engine.compilers().gpu(architecture)),
      engine_(engine),
      source_(std::move(source)),
      is_for_device_(is_for_device),
      scan_(source_.headers) {
  const std::optional<CudaToolkit>& toolkit = compilers().toolkit();
  if (!toolkit || toolkit->include.empty()) return;
  source_.headers.folders.push_back({HeaderPlaces::kToolkit, toolkit->include});
  source_.headers.folders.push_back({HeaderPlaces::kCccl, toolkit->include + "/cccl"});
}

bool SourceRecipe::leads_to(const CudaBinary& binary) {
  return memory_key(id_with(scan_.repeat(binary.lookups()))) == binary.key();
}

Digest SourceRecipe::flight() const {
  return combined(memory_key(id()), digest_of(encode(source_.headers)));
}

std::vector<Digest> SourceRecipe::memory_keys() {
  std::vector<Digest> keys{memory_key(id())};
  for (const LookupIndex::List& lookups : engine_.lookups().of(id().request)) {
    likeliest_ = scan_.repeat(*lookups);
    keys.push_back(memory_key(id_with(likeliest_)));
  }
  return keys;
}

std::vector<EntryId> SourceRecipe::other_entries(Tier& tier) {
  std::vector<EntryId> ids;
  const auto propose = [&](const EntryId& entry, Findings findings) {
    if (ids.empty()) likeliest_ = findings;
    ids.push_back(entry);
    findings_of_[entry] = std::move(findings);
  };
  if (toolchain().installed()) {
    for (const std::string& lookups : tier.values_of_field(id().request, kLookupsField)) {
      const Findings findings = scan_.repeat(lookups);
      propose(id_with(findings), findings);
    }
    return ids;
  }
  for (const ReadableKey& key : runnable_variants(tier)) {
    const Findings findings = scan_.repeat(find_field(key.variant, kLookupsField).value_or(""));
    if (findings.empty() || find_field(key.variant, kOwnHeadersField) ==
                                to_hex(HeaderDigests(source_.headers, findings).own)) {
      propose(key.id, findings);
    }
  }
  return ids;
}

Recipe::Loaded SourceRecipe::load(const Artifact& artifact) {
  likeliest_ = findings_of_[artifact.id];
  const Digest key = memory_key(id_with(likeliest_));
  CudaImage image = open_cuda_image(artifact.payload);
  CudaBinary::OfSource of_source{.lookups = nullptr,
                                 .parameters = parameters_in(image),
                                 .has_variables = has_variables(image.code)};
  if (!likeliest_.empty())
    of_source.lookups = engine_.lookups().add(id().request, lookups_of(likeliest_));
  return {CudaBinary::load(std::move(image), key, engine_.memory(), engine_.devices(),
                           std::move(of_source)),
          key};
}

std::vector<KernelParameters> SourceRecipe::parameters_in(const CudaImage& image) const {
  std::optional<Declarations> declarations;
  const auto read_once = [&]() -> const Declarations& {
    if (declarations) return *declarations;
    declarations.emplace(source_.code, source_.options);
    for (const auto& [lookup, content] : likeliest_) {
      if (!content || HeaderPlaces::is_in_toolkit(lookup.place)) continue;
      if (const auto header = source_.headers.read(lookup))
        declarations->add_header(header->content);
    }
    return *declarations;
  };
  std::vector<KernelParameters> parameters;
  parameters.reserve(image.kernels.size());
  for (const CudaImage::Kernel& kernel : image.kernels)
    parameters.push_back(parameters_of(kernel, image, read_once));
  return parameters;
}

ReadableKey SourceRecipe::key() const {
  ReadableKey key = KernelRecipe::key();
  if (likeliest_.empty()) return key;
  key.id = id_with(likeliest_);
  std::ranges::move(header_fields(source_.headers, likeliest_), std::back_inserter(key.variant));
  return key;
}

Compilers::Compiled SourceRecipe::compile() {
  return compilers().ask_nvrtc(worker::CompileCuda{source_, toolchain().target(),
                                                   compilers().required_toolkit(), is_for_device_});
}

Recipe::Loaded SourceRecipe::load_compiled(const worker::Compiled& compiled) {
  const EntryId entry = id_with(compiled.headers);
  findings_of_[entry] = compiled.headers;
  return load({.id = entry, .payload = compiled.image});
}

std::string SourceRecipe::signature() const {
  std::vector<std::string_view> parts{toolchain().target()};
  parts.insert(parts.end(), source_.name_expressions.begin(), source_.name_expressions.end());
  if (parts.size() > 4) {
    parts.resize(4);
    parts.emplace_back("...");
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::vector<Field> SourceRecipe::request_fields() const {
  const auto listed = [](const std::vector<std::string>& words) {
    return describe(fmt::format("{}", fmt::join(words, " ")));
  };
  std::vector<Field> fields{{"source", to_short_hex(digest_of(source_.code))},
                            {"options", listed(source_.options)},
                            {"name expressions", listed(source_.name_expressions)}};
  add_salt_field(engine_.settings().salt(), fields);
  return fields;
}

EntryId SourceRecipe::id_with(const Findings& findings) const {
  if (findings.empty()) return id();
  const HeaderDigests headers(source_.headers, findings);
  return {.request = id().request,
          .variant = digest_fields({{"toolchain", id().variant.view()},
                                    {kOwnHeadersField, headers.own.view()},
                                    {"toolkit headers", headers.toolkit.view()}})};
}

}  // namespace jitkeep::gpu
