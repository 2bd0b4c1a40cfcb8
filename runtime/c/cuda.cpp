// cuda::Program in the C API.
#include <jitkeep/cuda.h>

#include "runtime/c/boundary.h"

// NOLINTBEGIN(readability-identifier-naming)
struct jitkeep_cuda_program {
  jitkeep::cuda::Program program;
};

struct jitkeep_cuda_binary {
  jitkeep::cuda::Binary binary;
};
// NOLINTEND(readability-identifier-naming)

namespace jitkeep::c {
namespace {

std::vector<std::string> texts_of(const char* const* list) {
  std::vector<std::string> texts;
  while (list != nullptr && *list != nullptr) texts.emplace_back(*list++);
  return texts;
}

cuda::Source source_in_cpp(const jitkeep_cuda_source& given) {
  cuda::Source source{.name = text_or(given.name, "kernel.cu"),
                      .code = required(given.code, "code"),
                      .options = texts_of(given.options),
                      .name_expressions = texts_of(given.name_expressions)};
  for (const std::string& path : texts_of(given.include_paths))
    source.include_paths.emplace_back(path);
  const std::vector<std::string> headers = texts_of(given.headers);
  if (headers.size() % 2 != 0)
    fail(ErrorCode::invalid_argument, "`headers` needs a content after each name");
  for (std::size_t i = 0; i < headers.size(); i += 2) source.headers[headers[i]] = headers[i + 1];
  return source;
}

cuda::Kernel kernel_of(const jitkeep_cuda_program* program, const char* name) {
  return required(program, "program")->program.kernel(required(name, "kernel"));
}

}  // namespace

extern "C" {

JITKEEP_API jitkeep_status jitkeep_cuda_create(const jitkeep_cuda_source* source,
                                               jitkeep_cuda_program** program) {
  return create(program, [&] {
    return jitkeep_cuda_program{cuda::Program(source_in_cpp(sized(source, "source")))};
  });
}

JITKEEP_API jitkeep_status jitkeep_cuda_link(const jitkeep_cuda_source* const* sources,
                                             const char* const* libraries,
                                             const char* const* options,
                                             jitkeep_cuda_program** program) {
  return create(program, [&] {
    cuda::Link link{.options = texts_of(options)};
    for (const auto* source = required(sources, "sources"); *source != nullptr; ++source)
      link.sources.push_back(source_in_cpp(sized(*source, "a source")));
    for (const std::string& path : texts_of(libraries)) link.libraries.emplace_back(path);
    return jitkeep_cuda_program{cuda::Program::link(link)};
  });
}

JITKEEP_API jitkeep_status jitkeep_cuda_compile(const jitkeep_cuda_program* program,
                                                const char* architecture,
                                                jitkeep_cuda_binary** binary) {
  return create_if_wanted(binary, [&] {
    return jitkeep_cuda_binary{
        required(program, "program")->program.compile(text_or(architecture))};
  });
}

JITKEEP_API jitkeep_status jitkeep_cuda_run(const jitkeep_cuda_program* program, const char* kernel,
                                            const jitkeep_cuda_launch* launch,
                                            const void* const* arguments, const size_t* sizes,
                                            size_t count) {
  return guarded([&] {
    const jitkeep_cuda_launch& how = sized(launch, "launch");
    std::vector<detail::KernelArgument> values;
    values.reserve(count);
    for (std::size_t i = 0; i < count; ++i) {
      values.push_back({.value = required(required(arguments, "arguments")[i], "an argument"),
                        .size = required(sizes, "sizes")[i],
                        .is_array = false});
    }
    kernel_of(program, kernel)
        .launch_with({.grid = {how.grid[0], how.grid[1], how.grid[2]},
                      .block = {how.block[0], how.block[1], how.block[2]},
                      .shared_bytes = how.shared_bytes,
                      .stream = static_cast<cuda::Stream>(how.stream)},
                     values);
  });
}

JITKEEP_API jitkeep_status jitkeep_cuda_pin(const jitkeep_cuda_program* program, const char* kernel,
                                            void* stream, jitkeep_pin** pin) {
  return create(pin, [&] {
    const auto held = std::make_shared<cuda::PinnedKernel>(
        kernel_of(program, kernel).pin(static_cast<cuda::Stream>(stream)));
    return jitkeep_pin{held, held->function()};
  });
}

JITKEEP_API void jitkeep_cuda_release(jitkeep_cuda_program* program) { delete program; }

JITKEEP_API const void* jitkeep_cuda_binary_code(const jitkeep_cuda_binary* binary, size_t* size) {
  if (size != nullptr) *size = binary != nullptr ? binary->binary.code.size() : 0;
  return binary != nullptr ? binary->binary.code.c_str() : nullptr;
}

JITKEEP_API const char* jitkeep_cuda_binary_symbol(const jitkeep_cuda_binary* binary,
                                                   const char* name_expression) {
  if (binary == nullptr || name_expression == nullptr) return nullptr;
  for (const auto& [expression, symbol] : binary->binary.lowered_names) {
    if (expression == name_expression) return symbol.c_str();
  }
  return nullptr;
}

JITKEEP_API void jitkeep_cuda_binary_release(jitkeep_cuda_binary* binary) { delete binary; }

}  // extern "C"
}  // namespace jitkeep::c
