// What a caller must know of a user's functions.
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/IR/BuiltinOps.h>

#include "jit/mlir/module/module_steps.h"
#include "jit/runner_utilities.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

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

MlirImage::Function describe(mlir::FunctionOpInterface function) {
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

}  // namespace

std::vector<MlirImage::Function> expose_functions(mlir::ModuleOp module) {
  std::vector<MlirImage::Function> functions;
  mlir::SymbolTable symbols(module);
  const auto no = mlir::BoolAttr::get(module.getContext(), false);
  // An llvm.func is a helper, unless the module has been lowered whole.
  const bool is_lowered = module.getOps<mlir::func::FuncOp>().empty();
  for (auto function : module.getOps<mlir::FunctionOpInterface>()) {
    const std::string name = function.getName().str();
    // The dispatcher is the only interface to the user's functions.
    if (!function.isExternal() || runner_utility(std::string(kCInterfacePrefix) + name) == nullptr)
      function->removeAttr("llvm.emit_c_interface");
    if (function.isExternal()) continue;
    if (function.isPublic() && (is_lowered || mlir::isa<mlir::func::FuncOp>(function)))
      functions.push_back(describe(function));
    for (const mlir::BlockArgument argument : function.getArguments()) {
      if (function.isPublic() && mlir::isa<mlir::TensorType>(argument.getType())) {
        function.setArgAttr(argument.getArgNumber(), "bufferization.writable", no);
      }
    }
    if (mlir::failed(symbols.rename(function, std::string(kUserPrefix) + name)))
      fail(ErrorCode::compile_failed, "MLIR could not rename {}", name);
  }
  if (functions.empty()) fail(ErrorCode::compile_failed, "the module has no public func.func");
  return functions;
}

}  // namespace jitkeep::codegen
