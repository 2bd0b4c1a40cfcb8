// jitkeep-nvrtc: compiles CUDA C++ and graphs for the process that started it.
#include "jit/nvrtc/compile.h"
#include "jit/worker/serve.h"

int main() {
  using namespace jitkeep;
  return worker::serve([](const auto& request) -> decltype(nvrtc::compile(request)) {
    return nvrtc::compile(request);
  });
}
