// jitkeep-nvrtc: compiles CUDA C++ and graphs for the process that started it.
#include <unistd.h>

#include "jit/nvrtc/compile.h"
#include "jit/worker/serve.h"

int main() {
  using namespace jitkeep;
  if (chdir("/") != 0) return 1;  // Nothing that NVRTC does may depend on the program's directory.
  return worker::serve([](const auto& request) -> decltype(nvrtc::compile(request)) {
    return nvrtc::compile(request);
  });
}
