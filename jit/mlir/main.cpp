// jitkeep-mlir: compiles graphs and MLIR for the process that started it.
#include <algorithm>

#include "jit/mlir/backend.h"
#include "jit/worker/serve.h"
#include "support/fail.h"

namespace jitkeep::worker {
namespace {

const CpuTarget& target_named(std::string_view name) {
  const auto target = std::ranges::find(cpu_targets(), name, &CpuTarget::name);
  if (target == cpu_targets().end()) fail(ErrorCode::compile_failed, "unknown target {}", name);
  return *target;
}

struct Handler {
  Compiled operator()(const CompileGraph& request) const {
    const CpuTarget& target = target_named(request.target);
    const auto graph = decode<Graph>(request.graph);
    const codegen::Compiled compiled = codegen::compile(graph, target);
    return {.image = seal_record(compiled.image), .ir = to_string(graph) + "\n" + compiled.mlir};
  }

  Compiled operator()(const CompileMlir& request) const {
    const CpuTarget& target = target_named(request.target);
    return {.image = seal_record(codegen::compile(request.name, request.code, target)),
            .ir = request.code};
  }

  std::string operator()(const Disassemble& request) const {
    return codegen::disassemble(open_image(request.image));
  }
};

}  // namespace
}  // namespace jitkeep::worker

// LLVM's handler of fatal signals is left out: it allocates, so a crash inside malloc would hang.
int main() { return jitkeep::worker::serve(jitkeep::worker::Handler()); }
