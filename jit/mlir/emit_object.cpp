#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include "jit/mlir/steps.h"
#include "jit/mlir/target_machine.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

/// The code is already fused and vectorised, so most of -O2 would find nothing to do.
void tidy_up(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder analyses(&machine);
  analyses.registerLoopAnalyses(loops);
  analyses.registerFunctionAnalyses(functions);
  analyses.registerCGSCCAnalyses(call_graph);
  analyses.registerModuleAnalyses(modules);
  analyses.crossRegisterProxies(loops, functions, call_graph, modules);

  llvm::LoopPassManager in_loops;
  in_loops.addPass(llvm::LoopRotatePass());
  in_loops.addPass(llvm::LICMPass(llvm::LICMOptions()));

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(in_loops), /*UseMemorySSA=*/true));
  passes.addPass(llvm::SimplifyCFGPass());
  llvm::createModuleToFunctionPassAdaptor(std::move(passes)).run(module, modules);
}

}  // namespace

Bytes emit_object(llvm::Module& module, const CpuTarget& target) {
  llvm::TargetMachine& machine = target_machine(target);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  tidy_up(module, machine);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile)) {
    fail(ErrorCode::compile_failed, "LLVM cannot write objects for {}", target.name);
  }
  passes.run(module);
  return Bytes(object);
}

}  // namespace jitkeep::codegen
