// jitkeep-mlir: compiles graphs for the process that started it.
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Signals.h>

#include <algorithm>

#include "jit/mlir/backend.h"
#include "jit/worker/protocol.h"
#include "jit/worker/serve.h"
#include "support/codec.h"
#include "support/fail.h"

namespace jitkeep::worker {
namespace {

Compile::Reply handle(const Compile& request) {
  const auto target = std::ranges::find(cpu_targets(), request.target, &CpuTarget::name);
  if (target == cpu_targets().end()) {
    fail(ErrorCode::compile_failed, "unknown target {}", request.target);
  }
  const auto graph = decode<Graph>(request.graph);
  const codegen::Compiled compiled = codegen::compile(graph, *target);
  return {.image = seal_record(compiled.image), .ir = to_string(graph) + "\n" + compiled.mlir};
}

Disassemble::Reply handle(const Disassemble& request) {
  return codegen::disassemble(open_image(request.image));
}

template <class Message>
Bytes answer(const Message& request) {
  try {
    return encode(Answer<Message>(handle(request)));
  } catch (const Error& error) {
    return encode(Answer<Message>(Failure{error.what()}));
  }
}

}  // namespace
}  // namespace jitkeep::worker

int main(int /*argc*/, char** argv) {
  using namespace jitkeep;
  llvm::sys::PrintStackTraceOnErrorSignal(argv[0]);
  return worker::serve([](ByteView message) {
    return std::visit([](const auto& request) { return worker::answer(request); },
                      decode<worker::Request>(message));
  });
}
