// A user's MLIR as an entry.
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include <jitkeep/mlir.h>

#include "runtime/compilers/kernel_recipe.h"
#include "runtime/compilers/source_text.h"
#include "runtime/cpu/cpu_kernel.h"
#include "runtime/engine.h"
#include "runtime/mlir/call.h"
#include "support/files/file.h"
#include "support/system/cpu.h"

namespace jitkeep {

class detail::MlirState : public SignatureOwner {
 public:
  MlirState(MlirSource source, std::shared_ptr<Engine> engine)
      : SignatureOwner(std::move(source.name), std::move(engine)),
        code(checked_source(name(), std::move(source.code))) {}

  const std::string code;
  MlirGlobals globals;
};

namespace {

using Functions = std::vector<MlirImage::Function>;

struct LoadedModule final : CpuKernel {
  LoadedModule(const KernelImage& image, Functions exposed, Charge charge, CodeArena& arena)
      : CpuKernel(image, std::move(charge), arena), functions(std::move(exposed)) {}

  Functions functions;
};

ByteCount bytes_of(const Functions& functions) {
  ByteCount total = heap_cost(functions.capacity() * sizeof(MlirImage::Function));
  for (const auto& [name, parameters, results, problem] : functions) {
    total += heap_cost(name.size()) + heap_cost(problem.size()) +
             heap_cost((parameters.capacity() + results.capacity()) * sizeof(MlirImage::Value));
  }
  return total;
}

class MlirRecipe final : public KernelRecipe {
 public:
  MlirRecipe(const detail::MlirState& source, std::string_view target)
      : MlirRecipe(engine_or_default(source.engine()).backends, source, target) {}

  Object load(Artifact artifact, const Reserve& reserve) override {
    auto [sealed_kernel, functions] = unseal_record<MlirImage>(artifact.payload);
    const KernelImage image = open_image(sealed_kernel);
    Charge charge =
        reserve(CpuKernel::pages_of(image) + heap_cost(sizeof(LoadedModule)) + bytes_of(functions));
    return std::make_shared<LoadedModule>(image, std::move(functions), std::move(charge),
                                          backends().arena);
  }

  std::string signature() const override { return {}; }

 protected:
  Compilers::Compiled compile() override {
    return compilers().ask_mlir(
        worker::CompileMlir{source_.name(), source_.code, toolchain().target()});
  }

  void describe(ReadableKey& key) const override {
    key.request = {{"source", to_short_hex(digest_of(source_.code))}};
    key.variant = toolchain().fields();
  }

 private:
  MlirRecipe(Backends& backends, const detail::MlirState& source, std::string_view target)
      : KernelRecipe(source.name(),
                     {{"mlir format", encode(MlirImage::kFormat.version)}, {"mlir", source.code}},
                     backends, backends.compilers.cpu(target)),
        source_(source) {}

  const detail::MlirState& source_;
};

std::size_t position_of(std::string_view name, const Functions& functions,
                        std::string_view module) {
  if (name.empty() && functions.size() == 1) return 0;
  const auto found =
      std::ranges::find(functions, name.empty() ? "main" : name, &MlirImage::Function::name);
  if (found != functions.end()) return found - functions.begin();

  std::vector<std::string> names;
  for (const MlirImage::Function& function : functions) names.push_back(printable(function.name));
  fail(ErrorCode::invalid_argument, "{} has no public function {}; name one of: {}",
       printable(module), name.empty() ? "main" : printable(name), fmt::join(names, ", "));
}

}  // namespace

MlirSource MlirSource::from_file(const std::filesystem::path& file) {
  return {.name = file.filename(), .code = must_read_file(file)};
}

MlirModule::MlirModule(MlirSource source)
    : state_(std::make_shared<detail::MlirState>(std::move(source), nullptr)) {}

MlirModule::MlirModule(const Runtime& runtime, MlirSource source)
    : state_(std::make_shared<detail::MlirState>(std::move(source), detail::engine_of(runtime))) {}

Provenance MlirModule::compile(std::string_view target) const {
  if (!target.empty() && std::ranges::count(cpu_targets(), target, &CpuTarget::name) == 0) {
    fail(ErrorCode::invalid_argument,
         "{}: the target cannot be \"{}\"; it is a level from {} to {}", printable(state_->name()),
         printable(target), cpu_targets().front().name, cpu_targets().back().name);
  }
  MlirRecipe recipe(*state_, target);
  return {.digest = to_hex(recipe.id().request),
          .target = recipe.toolchain().target(),
          .origin = state_->cache().obtain(recipe, state_->index()).origin};
}

KernelPin MlirModule::pin() const {
  MlirRecipe recipe(*state_, {});
  const Obtained obtained = state_->cache().obtain(recipe, state_->index());
  return state_->pin(obtained.key, obtained.object);
}

void MlirModule::clear() const { state_->clear(); }

std::vector<Array> MlirFunction::apply(std::span<const Array> arguments) const {
  std::vector<detail::MlirArgument> described;
  for (const Array& argument : arguments) described.push_back(to_argument(argument));
  return call(described);
}

std::vector<Array> MlirFunction::call(std::span<const detail::MlirArgument> arguments) const {
  const std::uint64_t id = module_->id();
  const auto loaded =
      module_->get<LoadedModule>(SignatureKey({&id, 1}), [&] { return MlirRecipe(*module_, {}); });
  const std::size_t position = position_of(name_, loaded->functions, module_->name());
  const MlirImage::Function& function = loaded->functions[position];
  try {
    return call_mlir(loaded->entry(), position, function, module_->globals, arguments);
  } catch (const Error& error) {
    fail(error.code(), "{} in {}: {}", printable(function.name), printable(module_->name()),
         error.what());
  }
}

}  // namespace jitkeep
