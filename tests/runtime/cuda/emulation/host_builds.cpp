#include "host_builds.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <fstream>
#include <stdexcept>
#include <utility>

#include "cache/disk/client/connection.h"
#include "cache/disk/directory.h"
#include "helpers/process.h"
#include "jit/cuda/cuda_image.h"
#include "jit/worker/protocol.h"
#include "support/files/install_layout.h"

namespace jitkeep::test {
namespace {

constexpr std::string_view kPreludeLine = "#include <jitkeep/prelude.cuh>\n";

/// Without the graph and the prelude before it, or the PTX after it.
std::string source_with_linkage(std::string ir) {
  ir.erase(ir.rfind(worker::kStartOfPtx));
  if (const auto prelude = ir.find(kPreludeLine); prelude != std::string::npos) {
    ir.erase(0, prelude + kPreludeLine.size());
  }
  return ir;
}

/// As it can stand in a namespace.
std::string source_in(std::string ir) {
  ir = source_with_linkage(std::move(ir));
  constexpr std::string_view kLinkage = "extern \"C\"";
  for (std::size_t at = 0; (at = ir.find(kLinkage, at)) != std::string::npos;)
    ir.erase(at, kLinkage.size());
  return ir;
}

void* build_and_load(const std::filesystem::path& file, const std::string& code) {
  std::ofstream(file) << code;
  const std::string library = file.native() + ".so";
  // Undefined behaviour, such as an index that overflows, traps.
  const Finished built =
      run({JITKEEP_HOST_COMPILER, "-std=c++17", "-shared", "-fPIC", "-w", "-ffp-contract=off",
           "-fsanitize=signed-integer-overflow,bounds,shift,float-cast-overflow",
           "-fsanitize-undefined-trap-on-error", "-DJITKEEP_EMULATED_SOURCE", "-include",
           source_file("tests/runtime/cuda/emulation/device_code.h"), "-include",
           source_file("jit/nvrtc/graph/prelude.cuh"), file, "-o", library});
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    throw std::runtime_error("the host cannot build the kernels:\n" + built.err);
  return handle;
}

}  // namespace

emulation::Kernel HostBuilds::kernel(std::string_view cubin, const std::string& symbol) {
  const Digest digest = digest_of(cubin);
  if (!by_cubin_.contains(digest)) build_new_entries();
  const Build& build = by_cubin_.at(digest);
  return reinterpret_cast<emulation::Kernel>(
      dlsym(libraries_.at(build.library), (build.prefix + symbol).c_str()));
}

void HostBuilds::build_new_entries() {
  auto store = store::Connection::open({store::store_path(cache_), default_helper_directory()});
  std::string code;
  for (auto page = store.ask(store::List()); !page.empty();
       page = store.ask(store::List{page.back().label.key.id})) {
    for (const EntrySummary& entry : page) {
      const auto contents = store.ask(store::Inspect{entry.label.key.id}).value();
      const Bytes payload = unseal_record<Artifact>(contents.artifact).payload;
      if (!payload.starts_with(CudaImage::kFormat.magic)) continue;
      const CudaImage image = open_cuda_image(payload);
      const std::string source = source_in(contents.ir);
      if (!image.program.empty()) {
        generated_[std::string(kPreludeLine) + source_with_linkage(contents.ir)].emplace(
            find_field(entry.label.key.variant, "target").value());
      }
      // The builds for several architectures share one for the host.
      const auto [build, fresh] =
          by_source_.try_emplace(digest_of(encode(source, image.lowered_names)),
                                 Build{.library = libraries_.size(),
                                       .prefix = fmt::format("entry{}_", by_source_.size())});
      by_cubin_.try_emplace(digest_of(image.code), build->second);
      if (!fresh) continue;

      const std::string& prefix = build->second.prefix;
      code += fmt::format("namespace {} {{\n{}\n", prefix, source);
      for (const CudaImage::Kernel& kernel : image.kernels) {
        code += fmt::format(
            "extern \"C\" void {}{}(const emulation::Machine& m, void* const* p) {{ "
            "emulation::call(&{}, m, p); }}\n",
            prefix, kernel.symbol, kernel.name);
      }
      code += "}\n";
    }
  }
  if (!code.empty())
    libraries_.push_back(build_and_load(work_ / fmt::format("{}.cpp", libraries_.size()), code));
}

}  // namespace jitkeep::test
