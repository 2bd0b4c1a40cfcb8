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
std::vector<std::string> emit_stages(mlir::ModuleOp module, const Plan& plan) {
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
    if (fresh) emit_linalg(module, stage->nest, name);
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

Compiled compile_in(mlir::MLIRContext& context, const Plan& plan, const CpuTarget& target) {
  const mlir::OwningOpRef module = mlir::ModuleOp::create(mlir::UnknownLoc::get(&context));
  const std::vector<std::string> functions = emit_stages(*module, plan);
  verify(*module);
  std::string text = print(*module);

  vectorize(*module, target);
  lower_math(*module, target);
  verify(*module);

  llvm::LLVMContext llvm_context;
  llvm_context.setDiscardValueNames(true);
  const std::unique_ptr<llvm::Module> lowered = lower_to_llvm(*module, llvm_context);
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
auto in_fresh_context(llvm::SourceMgr& source, const auto& action) {
  // Fresh each time: a context never frees its types and constants.
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  load_dialects(context);
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  const mlir::SourceMgrDiagnosticHandler collect(source, &context, stream);
  try {
    return action(context);
  } catch (const Error& error) {
    if (diagnostics.empty()) throw;
    fail(error.code(), "{}:\n{}", error.what(), trimmed(diagnostics));
  }
}

}  // namespace

Compiled compile(const Graph& graph, const CpuTarget& target) {
  llvm::SourceMgr no_source;
  return in_fresh_context(no_source, [&](mlir::MLIRContext& context) {
    return compile_in(context, make_plan(graph, Banding::on), target);
  });
}

MlirImage compile(const std::string& name, const std::string& code, const CpuTarget& target) {
  llvm::SourceMgr source;
  source.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(code, name), {});
  return in_fresh_context(
      source, [&](mlir::MLIRContext& context) { return compile_in(context, source, target); });
}

}  // namespace jitkeep::codegen
