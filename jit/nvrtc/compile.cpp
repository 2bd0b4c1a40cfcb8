#include "jit/nvrtc/compile.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "jit/cuda/gpu_code.h"
#include "jit/nvrtc/builtin_headers.h"
#include "jit/nvrtc/graph/write_program.h"
#include "jit/nvrtc/header_watch.h"
#include "jit/nvrtc/inspect.h"
#include "jit/nvrtc/library.h"
#include "jit/nvrtc/probe.h"
#include "support/fail.h"

namespace jitkeep::nvrtc {
namespace {

constexpr int kFirstWithSyntaxOnly = 13000;

struct Built {
  CudaImage image;
  std::string ptx;
  Findings headers;
};

/// A GPU that is newer than NVRTC gets the newest PTX that it can take. The driver compiles that.
std::string architecture_for(const Library& library, const std::string& target,
                             bool is_for_device) {
  const auto number = std::strtol(target.substr(target.find('_') + 1).c_str(), nullptr, 10);
  const std::vector<int> known = library.architectures();
  const auto above = std::ranges::upper_bound(known, number);
  if (above == known.begin() || (above[-1] != number && !is_for_device)) {
    fail(ErrorCode::compile_failed, "NVRTC {} cannot compile for {}; it knows sm_{}",
         format_cuda_version(library.version()), target, fmt::join(known, ", sm_"));
  }
  return above[-1] == number ? target : fmt::format("compute_{}", above[-1]);
}

/// Code that was written for NVRTC may need int64_t to be long long, as it is in libcu++. If only
/// that compiles, the option for it stays among `options`.
Library::Output compile_with_stand_ins(const auto& compile, std::vector<std::string>& options,
                                       const HeaderWatch& watch) {
  std::string log;
  try {
    return compile();
  } catch (const Error& error) {
    log = error.what();
  }
  if (watch.has_served_builtin(kIntegersHeader)) {
    options.emplace_back(kLibcudacxxTypes);
    try {
      return compile();
    } catch (const Error& error) {
      if (std::string_view(error.what()).size() < log.size()) log = error.what();
    }
  }
  throw Error(ErrorCode::compile_failed, HeaderWatch::with_plain_paths(log));
}

/// Only a user's kernels are launched with arguments that need checking.
Built build(const worker::CompileCuda& request, bool is_users) {
  const worker::CudaSource& source = request.source;
  // A worker serves one runtime, and so one toolkit.
  static const Library library(request.toolkit);
  HeaderWatch watch(source.headers, source.name);
  std::vector<std::string> options = watch.options();
  options.push_back("--gpu-architecture=" +
                    architecture_for(library, request.target, request.is_for_device));
  if (library.version() >= kFirstWithOwnCache) options.emplace_back("--no-cache");
  options.insert(options.end(), source.options.begin(), source.options.end());

  const auto compile_code = [&](const std::string& code, const auto& expressions) {
    return library.compile(watch.source_path(), watch.named_source(code), options, expressions);
  };
  const auto compile_source = [&] { return compile_code(source.code, source.name_expressions); };
  Library::Output output = compile_with_stand_ins(compile_source, options, watch);
  watch.note_file_names(source.code, source.options);
  if (std::erase(options, worker::kLinkTimeOptimization) > 0) {
    // Only PTX tells the kernels and their parameters.
    std::erase_if(options, [](const std::string& one) { return one.ends_with("-gen-opt-lto"); });
    options.emplace_back(worker::kRelocatable);
    output.ptx = compile_source().ptx;
  }

  CudaImage image;
  image.code = std::move(output.code);
  image.cuda_version = library.version();
  image.device_bytes = loaded_size(image.code);
  image.kernels = kernels_in(output.ptx);
  image.lowered_names = std::move(output.lowered_names);
  image.log = HeaderWatch::with_plain_paths(output.log.substr(0, kLongestStoredLog));
  if (is_users) {
    if (library.version() >= kFirstWithSyntaxOnly) options.emplace_back("--fdevice-syntax-only");
    add_probes(image, source, watch.seen(), [&](const auto& code, const auto& expressions) {
      return compile_code(code, expressions).lowered_names;
    });
  }
  return {.image = std::move(image),
          .ptx = std::move(output.ptx),
          .headers = findings_of(watch.seen())};
}

}  // namespace

worker::Compiled compile(const worker::CompileCuda& request) {
  auto [image, ptx, headers] = build(request, /*is_users=*/true);
  return {.image = seal_record(image),
          .ir = fmt::format("{}\n{}{}", request.source.code, worker::kStartOfPtx, ptx),
          .headers = std::move(headers)};
}

worker::Compiled compile(const worker::CompileGraphForGpu& request) {
  const auto graph = decode<Graph>(request.graph);
  ProgramText program = write_program(make_plan(graph));
  // No fused multiply-adds but those written out, so that arithmetic rounds as it does on the CPU.
  const worker::CudaSource source{.name = "traced.cu",
                                  .code = program.code,
                                  .options = {"--fmad=false", "--disable-warnings"},
                                  .name_expressions = {},
                                  .headers = {}};
  auto [image, ptx, builtin_only] =
      build({source, request.target, request.toolkit, /*is_for_device=*/true}, /*is_users=*/false);

  std::vector<CudaImage::Kernel> in_launch_order;
  in_launch_order.reserve(program.kernels.size());
  for (const std::string& name : program.kernels) {
    const auto kernel = std::ranges::find(image.kernels, name, &CudaImage::Kernel::symbol);
    if (kernel == image.kernels.end()) fail(ErrorCode::compile_failed, "NVRTC left out {}", name);
    in_launch_order.push_back(*kernel);
  }
  image.kernels = std::move(in_launch_order);
  image.program = std::move(program.program);
  image.scratch = program.scratch;
  return {
      .image = seal_record(image),
      .ir = fmt::format("{}\n{}\n{}{}", to_string(graph), program.code, worker::kStartOfPtx, ptx)};
}

}  // namespace jitkeep::nvrtc
