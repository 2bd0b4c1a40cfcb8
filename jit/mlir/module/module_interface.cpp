// What a caller must know of a user's functions.
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

#include "jit/mlir/module/module_steps.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

using mlir::func::FuncOp;
using Kind = MlirImage::Value::Kind;

std::optional<DType> dtype_for(mlir::Type type) {
  if (type.isSignlessInteger(1)) return DType::boolean;
  if (type.isSignlessInteger(32)) return DType::i32;
  if (type.isSignlessInteger(64) || type.isIndex()) return DType::i64;
  if (type.isF32()) return DType::f32;
  if (type.isF64()) return DType::f64;
  return std::nullopt;
}

/// Whether every row-major array of its shape fits the memref's layout.
bool takes_row_major(mlir::MemRefType type) {
  if (type.getLayout().isIdentity()) return true;
  const auto [strides, offset] = type.getStridesAndOffset();
  const auto [plain, zero] =
      mlir::MemRefType::get(type.getShape(), type.getElementType()).getStridesAndOffset();
  const auto allows = [](std::int64_t stated, std::int64_t real) {
    return mlir::ShapedType::isDynamic(stated) || stated == real;
  };
  return allows(offset, zero) && llvm::all_of_zip(strides, plain, allows);
}

std::optional<MlirImage::Value> describe(mlir::Type type, bool is_parameter) {
  if (const auto dtype = dtype_for(type)) return MlirImage::Value{Kind::number, {*dtype, {}}};
  if (auto memref = mlir::dyn_cast<mlir::MemRefType>(type)) {
    if (!memref.isStrided() || memref.getMemorySpace()) return std::nullopt;
    if (is_parameter && !takes_row_major(memref)) return std::nullopt;
  } else if (!mlir::isa<mlir::RankedTensorType>(type)) {
    return std::nullopt;
  }
  const auto shaped = mlir::cast<mlir::ShapedType>(type);
  const auto dtype = dtype_for(shaped.getElementType());
  if (!dtype || shaped.getShape().size() > kMaxRank) return std::nullopt;
  Shape shape;
  for (const std::int64_t length : shaped.getShape()) {
    shape.push_back(mlir::ShapedType::isDynamic(length) ? MlirImage::kAnyLength : length);
  }
  return MlirImage::Value{Kind::array, {*dtype, shape}};
}

MlirImage::Function describe(FuncOp function) {
  MlirImage::Function described{
      .name = function.getName().str(), .parameters = {}, .results = {}, .problem = {}};
  for (const bool parameters : {true, false}) {
    for (const mlir::Type type :
         parameters ? function.getArgumentTypes() : function.getResultTypes()) {
      if (const auto value = describe(type, parameters)) {
        (parameters ? described.parameters : described.results).push_back(*value);
      } else if (described.problem.empty()) {
        llvm::raw_string_ostream(described.problem)
            << (parameters ? "it takes " : "it returns ") << type;
      }
    }
  }
  return described;
}

/// Follows a memref into views, loops and calls. In doubt, it says yes.
class WriteFinder {
 public:
  bool may_write(mlir::Value memref) {
    if (!mlir::isa<mlir::BaseMemRefType>(memref.getType()) || !seen_.insert(memref).second) {
      return false;
    }
    return llvm::any_of(memref.getUses(), [this](mlir::OpOperand& use) { return may_write(use); });
  }

 private:
  bool may_write(mlir::OpOperand& use) {
    mlir::Operation* const op = use.getOwner();
    if (auto call = mlir::dyn_cast<mlir::func::CallOp>(op)) {
      auto callee = mlir::SymbolTable::lookupNearestSymbolFrom<FuncOp>(op, call.getCalleeAttr());
      return callee.isExternal() || may_write(callee.getArgument(use.getOperandNumber())) ||
             may_write_any(op->getResults());
    }
    if (mlir::isa<mlir::func::ReturnOp>(op)) return false;  // The call's results stand for it.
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

  bool may_write_through(mlir::Operation* op) {
    return may_write_any(op->getResults()) || llvm::any_of(op->getRegions(), [this](auto& region) {
             return this->may_write_any(region.getArguments());
           });
  }

  bool may_write_any(mlir::ValueRange values) {
    return llvm::any_of(values, [this](mlir::Value value) { return may_write(value); });
  }

  llvm::DenseSet<mlir::Value> seen_;
};

}  // namespace

std::vector<MlirImage::Function> expose_functions(mlir::ModuleOp module) {
  std::vector<MlirImage::Function> functions;
  mlir::SymbolTable symbols(module);
  const auto no = mlir::BoolAttr::get(module.getContext(), false);
  for (FuncOp function : module.getOps<FuncOp>()) {
    function->removeAttr("llvm.emit_c_interface");  // The dispatcher is the only interface.
    if (function.isExternal()) continue;
    if (function.isPublic()) functions.push_back(describe(function));
    for (const mlir::BlockArgument argument : function.getArguments()) {
      if (function.isPublic() && mlir::isa<mlir::TensorType>(argument.getType())) {
        function.setArgAttr(argument.getArgNumber(), "bufferization.writable", no);
      }
    }
    if (mlir::failed(
            symbols.rename(function, std::string(kUserPrefix) + function.getName().str()))) {
      fail(ErrorCode::compile_failed, "MLIR could not rename {}", function.getName().str());
    }
  }
  if (functions.empty()) fail(ErrorCode::compile_failed, "the module has no public func.func");
  return functions;
}

void mark_written_arrays(mlir::ModuleOp module, std::span<MlirImage::Function> functions) {
  for (MlirImage::Function& described : functions) {
    if (!described.problem.empty()) continue;
    auto function = module.lookupSymbol<FuncOp>(std::string(kUserPrefix) + described.name);
    for (const mlir::BlockArgument argument : function.getArguments()) {
      if (WriteFinder().may_write(argument)) {
        described.parameters[argument.getArgNumber()].kind = Kind::written_array;
      }
    }
  }
}

}  // namespace jitkeep::codegen
