#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>

#include <jitkeep/jitkeep.h>

#include "cachectl/command.h"
#include "cachectl/output/table.h"
#include "support/text/text.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {
namespace {

/// For a build machine with no GPU.
constexpr const char* kFallbackArchitecture = "sm_80";

struct CompileOptions {
  std::vector<std::string> files;
  std::string architecture;
  std::vector<std::string> include_paths;
  std::vector<std::string> defines;
  std::vector<std::string> name_expressions;
  std::vector<std::string> nvrtc_options;
  std::vector<std::string> link_options;
};

bool has_extension(const std::string& file, std::string_view extension) {
  return lowercase(file).ends_with(extension);
}

bool is_library(const std::string& file) {
  return std::ranges::any_of(std::array{".a", ".o", ".cubin", ".fatbin", ".ltoir", ".ptx"},
                             [&](const char* extension) { return has_extension(file, extension); });
}

void check_files(const std::vector<std::string>& files) {
  const auto is_for_cuda = [](const std::string& file) {
    return has_extension(file, ".cu") || is_library(file);
  };
  if (files.size() == 1 && has_extension(files.front(), ".mlir")) return;
  if (!std::ranges::all_of(files, is_for_cuda) || std::ranges::all_of(files, is_library)) {
    throw CLI::ValidationError(
        "FILE", "give a .cu or .mlir file; or to link them, several .cu files and their libraries");
  }
}

cuda::Source source_of(const std::string& file, const CompileOptions& options) {
  cuda::Source source = cuda::Source::from_file(file);
  source.options = options.nvrtc_options;
  source.include_paths.assign(options.include_paths.begin(), options.include_paths.end());
  for (const std::string& define : options.defines) {
    const std::size_t equals = define.find('=');
    source.defines[define.substr(0, equals)] =
        equals != std::string::npos ? define.substr(equals + 1) : "1";
  }
  return source;
}

cuda::Binary compile_cuda(const Runtime& runtime, const CompileOptions& options) {
  cuda::Link link{.options = options.link_options};
  for (const std::string& file : options.files) {
    if (is_library(file)) {
      link.libraries.emplace_back(file);
    } else {
      link.sources.push_back(source_of(file, options));
    }
  }
  link.sources.front().name_expressions = options.name_expressions;
  const cuda::Program program = options.files.size() == 1 && link.options.empty()
                                    ? cuda::Program(runtime, link.sources.front())
                                    : cuda::Program::link(runtime, link);
  try {
    return program.compile(options.architecture);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::no_gpu) throw;
    print_error(fmt::format("there is no GPU here, so compiling for {}; choose with --arch",
                            kFallbackArchitecture));
    return program.compile(kFallbackArchitecture);
  }
}

Provenance compile_mlir(const Runtime& runtime, const CompileOptions& options) {
  if (!options.include_paths.empty() || !options.defines.empty() ||
      !options.name_expressions.empty() || !options.nvrtc_options.empty() ||
      !options.link_options.empty()) {
    throw CLI::ValidationError("-I, -D, --name, --option and --link-option are only for .cu files");
  }
  return MlirModule(runtime, MlirSource::from_file(options.files.front()))
      .compile(options.architecture);
}

Report compile(const Settings& settings, const CompileOptions& options) {
  check_files(options.files);
  // A server's environment must neither forbid this compile nor get it into its log.
  Config config{.on_compile = OnCompile::allow, .record = "", .timeline = ""};
  if (!settings.directory().empty()) config.directory = settings.directory();
  const Runtime runtime(config);
  const bool is_cuda = !has_extension(options.files.front(), ".mlir");
  cuda::Binary binary;
  if (is_cuda) {
    binary = compile_cuda(runtime, options);
  } else {
    binary.provenance = compile_mlir(runtime, options);
  }
  if (!binary.log.empty()) fmt::print(stderr, "{}\n", printable_lines(binary.log));

  const auto& [digest, target, origin] = binary.provenance;
  const Stats stats = runtime.stats();
  const bool stored = origin == Origin::disk || stats.disk_writes > 0;
  Json json{{"digest", digest},
            {"origin", name_of(origin)},
            {"target", target},
            {"stored", stored},
            {"compile_ms", in_milliseconds(stats.compile_time)}};
  Table table("ll");
  table.add({"digest", digest});
  table.add({"target", target});
  table.add({"origin", origin == Origin::compiled
                           ? "compiled in " + format_duration(stats.compile_time) +
                                 (stored ? "" : ", but not stored")
                           : std::string(name_of(origin))});
  if (is_cuda) {
    json["kernels"] = binary.kernels;
    json["lowered_names"] = binary.lowered_names;
    for (const std::string& kernel : binary.kernels) table.add({"kernel", kernel});
  }
  return {.json = json, .text = table.text()};
}

}  // namespace

Action define_compile(CLI::App& command) {
  const auto options = std::make_shared<CompileOptions>();
  command
      .add_option("FILE", options->files,
                  "CUDA C++ (.cu) or MLIR (.mlir). Several .cu files and libraries are linked")
      ->required();
  command
      .add_option("--arch", options->architecture,
                  "Such as sm_90 or x86-64-v3; the default is this machine's")
      ->type_name("A");
  add_repeatable_option(command, "-I", options->include_paths, "DIR", "An include path");
  add_repeatable_option(command, "-D", options->defines, "X=Y", "A macro");
  add_repeatable_option(command, "--name", options->name_expressions, "EXPRESSION",
                        "A template to instantiate, such as 'scale<float>'");
  add_repeatable_option(command, "--option", options->nvrtc_options, "OPTION",
                        "For NVRTC, as in --option=--use_fast_math");
  add_repeatable_option(command, "--link-option", options->link_options, "OPTION",
                        "For nvJitLink, as in --link-option=-lineinfo");
  return [options](const Settings& settings) { return compile(settings, *options); };
}

}  // namespace jitkeep::cachectl
