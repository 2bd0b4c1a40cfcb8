#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>
#include <llvm/Transforms/Scalar/LICM.h>
#include <llvm/Transforms/Scalar/LoopRotation.h>
#include <llvm/Transforms/Scalar/SimplifyCFG.h>

#include <map>
#include <utility>

#include "jit/mlir/steps.h"
#include "jit/mlir/target_machine.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

llvm::FunctionPassManager tidying_passes() {
  llvm::LoopPassManager in_loops;
  in_loops.addPass(llvm::LoopRotatePass());
  in_loops.addPass(llvm::LICMPass(llvm::LICMOptions()));

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::createFunctionToLoopPassAdaptor(std::move(in_loops), /*UseMemorySSA=*/true));
  passes.addPass(llvm::SimplifyCFGPass());
  return passes;
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine, Optimization optimization) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  if (optimization == Optimization::full) {
    builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2).run(module, modules);
  } else {
    llvm::createModuleToFunctionPassAdaptor(tidying_passes()).run(module, modules);
  }
}

/// LLVM's code generator. Setting up its two hundred passes takes a tenth of a small compile.
class ObjectWriter {
 public:
  explicit ObjectWriter(const CpuTarget& target) {
    if (target_machine(target).addPassesToEmitFile(passes_, stream_, nullptr,
                                                   llvm::CodeGenFileType::ObjectFile))
      fail(ErrorCode::compile_failed, "LLVM cannot write objects for {}", target.name);
  }

  Bytes write(llvm::Module& module) {
    passes_.run(module);
    return Bytes(std::exchange(object_, {}));
  }

 private:
  llvm::SmallString<0> object_;
  llvm::raw_svector_ostream stream_{object_};
  llvm::legacy::PassManager passes_;
};

}  // namespace

Bytes emit_object(llvm::Module& module, const CpuTarget& target, Optimization optimization) {
  llvm::TargetMachine& machine = target_machine(target);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  optimize(module, machine, optimization);

  static std::map<std::string_view, ObjectWriter> writers;
  return writers.try_emplace(target.name, target).first->second.write(module);
}

}  // namespace jitkeep::codegen
