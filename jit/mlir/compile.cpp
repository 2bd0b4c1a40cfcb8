#include <fmt/core.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/IR/Diagnostics.h>
#include <mlir/IR/OwningOpRef.h>
#include <mlir/IR/Verifier.h>

#include <unordered_map>

#include "jit/mlir/backend.h"
#include "jit/mlir/steps.h"
#include "support/codec.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

/// Gives each stage's function. Equal nests share one, so an unrolled loop compiles its body once.
std::vector<std::string> emit_stages(mlir::ModuleOp module, const Plan& plan) {
  std::vector<std::string> functions;
  functions.reserve(plan.stages.size());
  std::unordered_map<Bytes, std::string> emitted;
  for (const Stage& stage : plan.stages) {
    const auto [known, fresh] =
        emitted.try_emplace(encode(stage.nest), fmt::format("stage{}", functions.size()));
    if (fresh) emit_linalg(module, stage.nest, known->second);
    functions.push_back(known->second);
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
  KernelImage image = link_image(emit_object(*lowered, target));
  image.scratch = plan.scratch;
  return {.image = std::move(image), .mlir = std::move(text)};
}

}  // namespace

Compiled compile(const Graph& graph, const CpuTarget& target) {
  // Fresh each time: a context never frees its types and constants.
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  load_dialects(context);
  std::string diagnostics;
  const mlir::ScopedDiagnosticHandler collect(&context, [&](mlir::Diagnostic& diagnostic) {
    diagnostics.append("\n").append(diagnostic.str());
  });
  try {
    return compile_in(context, make_plan(graph), target);
  } catch (const Error& error) {
    throw Error(error.code(), error.what() + diagnostics);
  }
}

}  // namespace jitkeep::codegen
