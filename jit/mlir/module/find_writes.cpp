// Which arguments and globals a module may write to.
#include <llvm/ADT/StringSet.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "jit/mlir/module/checks.h"
#include "jit/mlir/module/module_steps.h"
#include "jit/runner_utilities.h"

namespace jitkeep::codegen {
namespace {

/// Whether the memref goes where it cannot be followed: into a bare pointer, or into memory.
bool escapes(mlir::OpOperand& use) {
  if (auto store = mlir::dyn_cast<mlir::memref::StoreOp>(use.getOwner()))
    return store.getValueToStore() == use.get();
  return mlir::isa<mlir::memref::ExtractAlignedPointerAsIndexOp, mlir::UnrealizedConversionCastOp>(
      use.getOwner());
}

/// Follows a memref into views, loops and calls. In doubt, it says yes.
class WriteFinder {
 public:
  /// For an argument, the results of the call that passed it stand for what a function returns. A
  /// global may be returned to any caller.
  explicit WriteFinder(bool is_global) : is_global_(is_global) {}

  bool may_write(mlir::Value memref) {
    if (!mlir::isa<mlir::BaseMemRefType>(memref.getType()) || !seen_.insert(memref).second) {
      return false;
    }
    return llvm::any_of(memref.getUses(), [this](mlir::OpOperand& use) { return may_write(use); });
  }

 private:
  bool may_write(mlir::OpOperand& use) {
    mlir::Operation* const op = use.getOwner();
    if (escapes(use)) return true;
    if (auto call = mlir::dyn_cast<mlir::func::CallOp>(op)) {
      auto callee =
          mlir::SymbolTable::lookupNearestSymbolFrom<mlir::func::FuncOp>(op, call.getCalleeAttr());
      if (callee.isExternal()) return !is_array_utility(callee.getName());
      return may_write(callee.getArgument(use.getOperandNumber())) ||
             may_write_any(op->getResults());
    }
    if (mlir::isa<mlir::func::ReturnOp>(op)) return is_global_ && has_callers(op->getParentOp());
    if (op->hasTrait<mlir::OpTrait::IsTerminator>()) {
      const auto enters = [this](mlir::Block* next) { return may_write_any(next->getArguments()); };
      if (op->hasSuccessors()) return llvm::any_of(op->getSuccessors(), enters);
      return may_write_through(op->getParentOp());
    }
    if (auto effects = mlir::dyn_cast<mlir::MemoryEffectOpInterface>(op)) {
      llvm::SmallVector<mlir::MemoryEffects::EffectInstance> all;
      effects.getEffects(all);
      const auto changes_it = [&](const mlir::MemoryEffects::EffectInstance& effect) {
        return mlir::isa<mlir::MemoryEffects::Write, mlir::MemoryEffects::Free>(
                   effect.getEffect()) &&
               (!effect.getValue() || effect.getValue() == use.get());
      };
      return llvm::any_of(all, changes_it) || may_write_through(op);
    }
    return !op->hasTrait<mlir::OpTrait::HasRecursiveMemoryEffects>() || may_write_through(op);
  }

  static bool has_callers(mlir::Operation* function) {
    return !mlir::SymbolTable::symbolKnownUseEmpty(function, function->getParentOp());
  }

  bool may_write_through(mlir::Operation* op) {
    return may_write_any(op->getResults()) || llvm::any_of(op->getRegions(), [this](auto& region) {
             return this->may_write_any(region.getArguments());
           });
  }

  bool may_write_any(mlir::ValueRange values) {
    return llvm::any_of(values, [this](mlir::Value value) { return may_write(value); });
  }

  bool is_global_;
  llvm::DenseSet<mlir::Value> seen_;
};

}  // namespace

void mark_written_arrays(mlir::ModuleOp module, std::span<MlirImage::Function> functions) {
  for (MlirImage::Function& described : functions) {
    if (!described.problem.empty()) continue;
    auto function =
        module.lookupSymbol<mlir::FunctionOpInterface>(std::string(kUserPrefix) + described.name);
    for (const mlir::BlockArgument argument : function.getArguments()) {
      if (WriteFinder(/*is_global=*/false).may_write(argument))
        described.parameters[argument.getArgNumber()].kind = MlirImage::Value::Kind::written_array;
    }
  }
}

void mark_constant_globals(mlir::ModuleOp module) {
  llvm::StringSet<> written;
  for (auto use : all_in<mlir::memref::GetGlobalOp>(module)) {
    if (WriteFinder(/*is_global=*/true).may_write(use.getResult())) written.insert(use.getName());
  }
  for (auto global : module.getOps<mlir::memref::GlobalOp>()) {
    if (!global.isExternal() && !global.isUninitialized())
      global.setConstant(!written.contains(global.getSymName()));
  }
}

}  // namespace jitkeep::codegen
