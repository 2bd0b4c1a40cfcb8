#include "jit/nvrtc/library.h"

#include <dlfcn.h>

#include <memory>

#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::nvrtc {
namespace {

void* load(const std::string& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
  if (handle == nullptr) fail(ErrorCode::compile_failed, "cannot load NVRTC: {}", dlerror());
  return handle;
}

std::string without_terminator(std::string text) {
  while (text.ends_with('\0')) text.pop_back();
  return text;
}

}  // namespace

template <class... Args>
int Library::try_call(const char* function, Args... args) const {
  return reinterpret_cast<int (*)(Args...)>(find(function))(args...);
}

template <class... Args>
void Library::call(const char* function, Args... args) const {
  if (const int status = try_call(function, args...); status != 0) {
    const auto describe = reinterpret_cast<const char* (*)(int)>(find("nvrtcGetErrorString"));
    fail(ErrorCode::compile_failed, "{} failed with {}", function, describe(status));
  }
}

Library::Library(const CudaToolkit& toolkit) : handle_(load(toolkit.nvrtc)) {
  // NVRTC asks for this by name alone, and the loader might find another toolkit's, or none.
  if (!toolkit.builtins.empty()) load(toolkit.builtins);
}

int Library::version() const {
  int major = 0;
  int minor = 0;
  call("nvrtcVersion", &major, &minor);
  return 1000 * major + 10 * minor;
}

std::vector<int> Library::architectures() const {
  int count = 0;
  call("nvrtcGetNumSupportedArchs", &count);
  std::vector<int> numbers(count);
  call("nvrtcGetSupportedArchs", numbers.data());
  return numbers;
}

Library::Output Library::compile(const std::string& name, const std::string& code,
                                 const std::vector<std::string>& options,
                                 const std::vector<std::string>& name_expressions) const {
  Program* program = nullptr;
  const char* const* const no_headers = nullptr;
  call("nvrtcCreateProgram", &program, code.c_str(), name.c_str(), 0, no_headers, no_headers);
  const auto destroy = [this](Program* made) { try_call("nvrtcDestroyProgram", &made); };
  const std::unique_ptr<Program, decltype(destroy)> owner(program, destroy);

  for (const std::string& expression : name_expressions) {
    call("nvrtcAddNameExpression", program, expression.c_str());
  }
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  const int status =
      try_call("nvrtcCompileProgram", program, static_cast<int>(words.size()), words.data());

  Output output;
  output.log = trimmed(without_terminator(fetch(program, "nvrtcGetProgramLog")));
  if (status != 0) fail(ErrorCode::compile_failed, "NVRTC refused it:\n{}", output.log);
  output.ptx = without_terminator(fetch(program, "nvrtcGetPTX"));
  for (const char* const getter : {"nvrtcGetCUBIN", "nvrtcGetLTOIR", "nvrtcGetOptiXIR"}) {
    if (output.code.empty()) output.code = fetch(program, getter);
  }
  if (output.code.empty()) output.code = output.ptx;
  for (const std::string& expression : name_expressions) {
    const char* symbol = nullptr;
    call("nvrtcGetLoweredName", program, expression.c_str(), &symbol);
    output.lowered_names.push_back({.expression = expression, .symbol = symbol});
  }
  return output;
}

void* Library::find(const char* function) const {
  void* const address = dlsym(handle_, function);
  if (address == nullptr) {
    fail(ErrorCode::compile_failed, "this NVRTC has no {}; jitkeep needs CUDA 12 or later",
         function);
  }
  return address;
}

Bytes Library::fetch(Program* program, const std::string& getter) const {
  std::size_t size = 0;
  call((getter + "Size").c_str(), program, &size);
  Bytes bytes(size, '\0');
  if (size > 0) call(getter.c_str(), program, bytes.data());
  return bytes;
}

}  // namespace jitkeep::nvrtc
