#include "runtime/cuda/source/source_recipe.h"

#include <fmt/ranges.h>

#include <utility>

#include "jit/cuda/gpu_code.h"
#include "jit/cuda/kernel_types.h"

namespace jitkeep::gpu {

SourceRecipe::SourceRecipe(Backends& backends, const std::string& name, worker::CudaSource source,
                           std::string_view architecture, bool is_for_device)
    : KernelRecipe(name,
                   {{"cuda", source.code},
                    {"options", encode(source.options)},
                    {"name expressions", encode(source.name_expressions)}},
                   backends, backends.compilers.gpu(architecture)),
      source_(std::move(source)),
      is_for_device_(is_for_device),
      scan_(source_.headers) {
  flight = combined(flight, digest_of(encode(source_.headers)));
  const std::optional<CudaToolkit>& toolkit = compilers().toolkit();
  if (!toolkit) return;
  for (const auto& [place, folder] : {std::pair(HeaderPlaces::kToolkit, toolkit->include),
                                      std::pair(HeaderPlaces::kCccl, toolkit->cccl_include),
                                      std::pair(HeaderPlaces::kCrt, toolkit->crt_include)}) {
    if (!folder.empty()) source_.headers.folders.push_back({place, folder});
  }
}

bool SourceRecipe::leads_to(const CudaBinary& binary) {
  return memory_key(id_with(scan_.repeat(binary.lookups()))) == binary.key();
}

Digest SourceRecipe::content_of(const CudaBinary& binary) {
  const Findings findings = scan_.repeat(binary.lookups());
  if (findings.empty()) return id().request;
  return combined(id().request, HeaderDigests(source_.headers, findings).own);
}

std::vector<EntryId> SourceRecipe::other_ids_in_memory() {
  std::vector<EntryId> ids;
  for (const LookupIndex::List& lookups : backends().lookups.of(id().request)) {
    likeliest_ = scan_.repeat(*lookups);
    ids.push_back(id_with(likeliest_));
  }
  return ids;
}

std::vector<EntryId> SourceRecipe::other_ids_in(Tier& tier) {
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

Recipe::Object SourceRecipe::load(Artifact artifact, const Reserve& reserve) {
  likeliest_ = findings_of_[artifact.id];
  const Digest key = memory_key(id_with(likeliest_));
  CudaImage image = open_cuda_image(artifact.payload);
  CudaBinary::OfSource of_source{.lookups = nullptr,
                                 .parameters = parameters_in(image),
                                 .has_variables = has_variables(image.code)};
  if (!likeliest_.empty())
    of_source.lookups = backends().lookups.add(id().request, lookups_of(likeliest_));
  key_in_memory = key;
  return CudaBinary::load(std::move(image), key, reserve, backends().devices, std::move(of_source));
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

Compilers::Compiled SourceRecipe::compile() {
  return compilers().ask_nvrtc(worker::CompileCuda{source_, toolchain().target(),
                                                   compilers().required_toolkit(), is_for_device_});
}

EntryId SourceRecipe::id_of(const worker::Compiled& compiled) {
  const EntryId entry = id_with(compiled.headers);
  findings_of_[entry] = compiled.headers;
  return entry;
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

void SourceRecipe::describe(ReadableKey& key) const {
  const auto listed = [](const std::vector<std::string>& words) {
    return in_quotes(fmt::format("{}", fmt::join(words, " ")));
  };
  key.request = {{"source", to_short_hex(digest_of(source_.code))},
                 {"options", listed(source_.options)},
                 {"name expressions", listed(source_.name_expressions)}};
  key.variant = toolchain().fields();
  if (likeliest_.empty()) return;
  key.id = id_with(likeliest_);
  std::ranges::move(header_fields(source_.headers, likeliest_), std::back_inserter(key.variant));
}

EntryId SourceRecipe::id_with(const Findings& findings) const {
  if (findings.empty()) return id();
  const HeaderDigests headers(source_.headers, findings);
  return {.request = id().request,
          .variant = KeyEncoder({{"toolchain", id().variant.view()},
                                 {kOwnHeadersField, headers.own.view()},
                                 {"toolkit headers", headers.toolkit.view()}})
                         .digest()};
}

}  // namespace jitkeep::gpu
