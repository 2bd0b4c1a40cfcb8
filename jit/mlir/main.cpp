// jitkeep-mlir: compiles graphs and MLIR for the process that started it.
#include "jit/mlir/backend.h"
#include "jit/worker/serve.h"

namespace jitkeep::worker {
namespace {

struct Handler {
  Compiled operator()(const CompileGraph& request) const {
    const CpuTarget& target = cpu_target_named(request.target);
    const auto graph = decode<Graph>(request.graph);
    const codegen::Compiled compiled = codegen::compile(graph, target);
    return {.image = seal_record(compiled.image), .ir = to_string(graph) + "\n" + compiled.mlir};
  }

  Compiled operator()(const CompileMlir& request) const {
    const CpuTarget& target = cpu_target_named(request.target);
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
