// From a Program to its binaries.
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "jit/cuda/kernel_types.h"
#include "runtime/cuda/driver/context.h"
#include "runtime/cuda/source/program_state.h"
#include "runtime/engine.h"
#include "support/fail.h"
#include "support/files/file.h"
#include "support/text/text.h"

namespace jitkeep {
namespace detail {
namespace {

/// "a.cu+b.cu"
std::string name_of(const cuda::Link& link) {
  if (link.sources.empty()) fail(ErrorCode::invalid_argument, "a link needs at least one source");
  return fmt::to_string(fmt::join(std::views::transform(link.sources, &cuda::Source::name), "+"));
}

bool is_virtual(std::string_view architecture) { return architecture.starts_with("compute_"); }

cuda::Binary public_binary(const CudaImage& image, Provenance provenance) {
  cuda::Binary binary{.provenance = std::move(provenance),
                      .code = image.code,
                      .lowered_names = {},
                      .kernels = {},
                      .log = image.log};
  for (const auto& [expression, symbol] : image.lowered_names) {
    if (!is_probe_expression(expression)) binary.lowered_names[expression] = symbol;
  }
  for (const CudaImage::Kernel& kernel : image.kernels) binary.kernels.push_back(kernel.name);
  return binary;
}

}  // namespace

ProgramState::ProgramState(const cuda::Source& source, std::shared_ptr<Engine> engine)
    : SignatureOwner(source.name, std::move(engine)) {
  units_.emplace_back(source, /*is_linked=*/false);
  add_implied_link_options();
}

ProgramState::ProgramState(const cuda::Link& link, std::shared_ptr<Engine> engine)
    : SignatureOwner(name_of(link), std::move(engine)), is_link_(true) {
  for (const cuda::Source& source : link.sources) units_.emplace_back(source, /*is_linked=*/true);
  for (const std::filesystem::path& library : link.libraries) {
    if (library != "cudadevrt")
      link_extras_.libraries.push_back({library.filename(), must_read_file(library)});
  }
  for (const std::string& option : link.options) {
    if (option == "-ptx")
      fail(ErrorCode::invalid_argument, "{}: a link makes a cubin, and cannot take -ptx",
           printable(name()));
    if (option.starts_with("-arch")) {
      fail(ErrorCode::invalid_argument,
           "{}: give {} among the options of a source, not of the link", printable(name()),
           printable(option));
    }
  }
  link_extras_.options = link.options;
  add_implied_link_options();
}

void ProgramState::add_implied_link_options() {
  const auto imply = [this](const char* option) {
    if (std::ranges::count(link_extras_.options, option) == 0)
      link_extras_.options.emplace_back(option);
  };
  for (const gpu::TranslationUnit& unit : units_) {
    const gpu::CheckedSource& source = unit.checked();
    if (!source.has_option(worker::kLinkTimeOptimization)) continue;
    imply("-lto");
    // The linker makes the code then, and would fuse multiply-adds all the same.
    if (source.has_option("--fmad=false")) imply("-fma=0");
  }
}

std::shared_ptr<const gpu::CudaBinary> ProgramState::binary_for(const std::string& kernel,
                                                                std::string_view architecture) {
  const bool needs_link = units_.front().checked().needs_link;
  const std::string_view named = named_architecture();
  const bool is_named = !named.empty() && !(needs_link && is_virtual(named));
  if (is_named) architecture = named;
  const bool needs_own_module = kernel.find_first_of("<&(") != std::string::npos && !lists(kernel);
  const std::string_view instance = needs_own_module ? std::string_view(kernel) : "";

  SmallBuffer<std::uint64_t> words(4 +
                                   (architecture.size() + instance.size()) / sizeof(std::uint64_t));
  words.push_back(id());
  words.push_back(architecture.size());
  append_as_words(architecture, words);
  append_as_words(instance, words);
  const SignatureKey signature(words.items());
  if (Recipe::Object known = cache().find(signature))
    return std::static_pointer_cast<const gpu::CudaBinary>(std::move(known));

  const Request request{.architecture = architecture, .is_named = is_named, .instance = instance};
  if (needs_link) return link(request, &signature).binary;
  return units_.front().obtain(engine_or_default(engine()), index(), request, &signature).binary;
}

bool ProgramState::lists(const std::string& name_expression) const {
  return std::ranges::any_of(units_, [&](const gpu::TranslationUnit& unit) {
    return std::ranges::binary_search(unit.checked().source.name_expressions, name_expression);
  });
}

std::string_view ProgramState::named_architecture() const {
  for (const gpu::TranslationUnit& unit : units_) {
    if (!unit.checked().architecture.empty()) return unit.checked().architecture;
  }
  return {};
}

gpu::ObtainedBinary ProgramState::link(const Request& request, const SignatureKey* signature) {
  Engine& runtime = engine_or_default(engine());
  std::vector<gpu::LinkRecipe::Part> parts;
  for (gpu::TranslationUnit& unit : units_) {
    Request own = request;
    if (is_virtual(unit.checked().architecture))
      own = {.architecture = unit.checked().architecture, .is_named = true};
    own.instance = parts.empty() ? request.instance : "";
    auto binary = unit.obtain(runtime, index(), own).binary;
    const Digest content = unit.content_of(*binary, runtime, own);
    parts.push_back({.name = unit.name(), .binary = std::move(binary), .content = content});
  }
  gpu::LinkRecipe recipe(runtime.backends, name(), std::move(parts), link_extras_,
                         request.architecture);
  return gpu::obtain_binary(cache(), recipe, index(), signature);
}

std::shared_ptr<const gpu::ModuleLease> ProgramState::load(
    gpu::Context& context, std::shared_ptr<const gpu::CudaBinary> binary) {
  gpu::DeviceTiers& devices = engine_or_default(engine()).backends.devices;
  if (!binary->has_variables())
    return std::make_shared<const gpu::ModuleLease>(devices, context, std::move(binary));

  const Digest key = combined(binary->key(), context.serial);
  const MutexLock lock(loading_);
  if (const auto known = leases_.find(key); known != leases_.end()) return known->second;
  std::erase_if(leases_, [](const auto& known) { return known.second->context().is_retired(); });
  auto lease = std::make_shared<const gpu::ModuleLease>(devices, context, std::move(binary));
  return leases_[key] = std::move(lease);
}

cuda::Binary ProgramState::compile(std::string_view architecture) {
  std::string target = architecture.empty() ? std::string(named_architecture())
                                            : gpu::checked_architecture(name(), architecture);
  if (is_link_ && is_virtual(target)) {
    if (!architecture.empty()) {
      fail(ErrorCode::invalid_argument,
           "{}: a link makes a cubin, so it cannot be for {}; name an sm_", printable(name()),
           target);
    }
    target.clear();
  }
  const bool is_named = !target.empty();
  if (!is_named) target = gpu::EnteredContext(std::nullopt)->architecture;
  const Request request{.architecture = target, .is_named = is_named};
  const auto [binary, digest, origin] =
      is_link_ ? link(request)
               : units_.front().obtain(engine_or_default(engine()), index(), request);
  return public_binary(binary->image(),
                       {.digest = to_hex(digest), .target = target, .origin = origin});
}

}  // namespace detail

namespace cuda {

Program::Program(const Source& source)
    : state_(std::make_shared<detail::ProgramState>(source, nullptr)) {}

Program::Program(const Runtime& runtime, const Source& source)
    : state_(std::make_shared<detail::ProgramState>(source, detail::engine_of(runtime))) {}

Program Program::link(const Link& link) {
  return {std::make_shared<detail::ProgramState>(link, nullptr), Linked()};
}

Program Program::link(const Runtime& runtime, const Link& link) {
  return {std::make_shared<detail::ProgramState>(link, detail::engine_of(runtime)), Linked()};
}

Binary Program::compile(std::string_view architecture) const {
  return state_->compile(architecture);
}

void Program::clear() const { state_->clear(); }

}  // namespace cuda
}  // namespace jitkeep
