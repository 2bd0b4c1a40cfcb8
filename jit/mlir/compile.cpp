#include <fmt/core.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/OwningOpRef.h>
#include <mlir/IR/Verifier.h>

#include <unordered_map>

#include "jit/mlir/backend.h"
#include "jit/mlir/module/module_steps.h"
#include "jit/mlir/target_machine.h"
#include "support/encoding/codec.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::codegen {
namespace {

/// Gives each stage's function. Equal nests share one, so an unrolled loop compiles its body once.
std::vector<std::string> emit_stages(mlir::ModuleOp module, const Plan& plan,
                                     const CpuTarget& target) {
  std::vector<std::string> functions;
  functions.reserve(plan.program.size());
  std::unordered_map<Bytes, std::string> emitted;
  for (const Instruction& instruction : plan.program) {
    std::string& name = functions.emplace_back();
    const auto* const stage = std::get_if<Stage>(&instruction);
    if (stage == nullptr) continue;
    const auto [known, fresh] =
        emitted.try_emplace(encode(stage->nest), fmt::format("stage{}", emitted.size()));
    name = known->second;
    if (fresh) emit_linalg(module, stage->nest, name, target);
  }
  return functions;
}

void verify(mlir::ModuleOp module) {
  if (mlir::failed(mlir::verify(module))) fail(ErrorCode::compile_failed, "the MLIR is invalid");
}

std::string print(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, mlir::OpPrintingFlags().assumeVerified());
  return text;
}

struct Context : mlir::MLIRContext {
  Context() : MLIRContext(Threading::DISABLED) {
    printOpOnDiagnostic(false);
    load_dialects(*this);
  }
};

/// What the compiles of several graphs share.
struct Session {
  Context context;
  Lowering lower_to_llvm = make_lowering(context);
  std::size_t nodes = 0;
};

Compiled compile_in(Session& session, const Plan& plan, const CpuTarget& target) {
  const mlir::OwningOpRef module = mlir::ModuleOp::create(mlir::UnknownLoc::get(&session.context));
  const std::vector<std::string> functions = emit_stages(*module, plan, target);
  verify(*module);
  std::string text = print(*module);

  vectorize(*module, target);
  lower_math(*module, target);
  verify(*module);

  llvm::LLVMContext llvm_context;
  llvm_context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::Module> lowered = session.lower_to_llvm(*module, llvm_context);
  add_entry(*lowered, plan, functions);
  KernelImage image = link_image(emit_object(*lowered, target, Optimization::tidy_up));
  image.scratch = plan.scratch;
  return {.image = std::move(image), .mlir = std::move(text)};
}

MlirImage compile_in(mlir::MLIRContext& context, llvm::SourceMgr& source, const CpuTarget& target) {
  const mlir::OwningOpRef module = parse_module(source, context);
  std::vector<MlirImage::Function> functions = expose_functions(*module);
  const bool own_memory = manages_memory(*module);
  bufferize(*module);
  mark_written_arrays(*module, functions);
  mark_constant_globals(*module);
  const std::string messages = lower_module(*module, own_memory);

  llvm::LLVMContext llvm_context;
  const std::unique_ptr<llvm::Module> lowered = translate_to_llvm(*module, llvm_context);
  lowered->setDataLayout(target_machine(target).createDataLayout());
  move_globals(*lowered);
  add_dispatcher(*lowered, functions, messages);
  return {.kernel = seal_record(link_image(emit_object(*lowered, target, Optimization::full))),
          .functions = std::move(functions)};
}

/// Adds MLIR's diagnostics to an Error, with the lines of `source` that they point at.
auto with_diagnostics(mlir::MLIRContext& context, llvm::SourceMgr& source, const auto& action) {
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  const mlir::SourceMgrDiagnosticHandler collect(source, &context, stream);
  try {
    return action();
  } catch (const Error& error) {
    if (diagnostics.empty()) throw;
    fail(error.code(), "{}:\n{}", error.what(), trimmed(diagnostics));
  }
}

}  // namespace

Compiled compile(const Graph& graph, const CpuTarget& target) {
  // A context takes a fifth of a small compile to make, but never frees its types and constants.
  constexpr std::size_t kNodesOfSession = 2'000;
  static std::unique_ptr<Session> session;
  if (!session || session->nodes > kNodesOfSession) session = std::make_unique<Session>();
  session->nodes += count_nodes(graph.main);

  llvm::SourceMgr no_source;
  return with_diagnostics(session->context, no_source, [&] {
    return compile_in(*session, make_plan(graph, Tuning::for_cpu), target);
  });
}

MlirImage compile(const std::string& name, const std::string& code, const CpuTarget& target) {
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(code, name), {});
  Context context;
  return with_diagnostics(context, source, [&] { return compile_in(context, source, target); });
}

}  // namespace jitkeep::codegen
