#include "jit/mlir/module/replacements.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Config/llvm-config.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/Utils/Utils.h>
#include <mlir/Dialect/Bufferization/IR/Bufferization.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/Linalg/Transforms/Transforms.h>
#include <mlir/Dialect/MLProgram/IR/MLProgram.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Tensor/Utils/Utils.h>
#include <mlir/Dialect/Vector/Transforms/LoweringPatterns.h>
#include <mlir/Transforms/WalkPatternRewriteDriver.h>

#include "jit/mlir/module/checks.h"
#include "jit/runner_utilities.h"

namespace jitkeep::codegen {

namespace linalg = mlir::linalg;
namespace memref = mlir::memref;

namespace {

/// A pack, element by element. MLIR's own lowering takes only tiles of a fixed size.
void gather_tiles(mlir::IRRewriter& rewriter, linalg::PackOp pack) {
  namespace arith = mlir::arith;
  namespace tensor = mlir::tensor;
  const auto element_at = [&](mlir::OpBuilder& builder, mlir::Location place,
                              mlir::ValueRange packed) {
    mlir::ImplicitLocOpBuilder b(place, builder);
    llvm::SmallVector<mlir::Value> source = packed.take_front(pack.getSourceRank());
    for (const auto [outer, axis] : llvm::enumerate(pack.getOuterDimsPerm()))
      source[axis] = packed[outer];
    mlir::Value is_inside = arith::ConstantOp::create(b, b.getBoolAttr(true));
    for (const auto [axis, tile, within] : llvm::zip(pack.getInnerDimsPos(), pack.getMixedTiles(),
                                                     packed.drop_front(source.size()))) {
      const mlir::Value length = mlir::getValueOrCreateConstantIndexOp(b, place, tile);
      source[axis] =
          arith::AddIOp::create(b, arith::MulIOp::create(b, source[axis], length), within);
      is_inside = arith::AndIOp::create(
          b, is_inside,
          arith::CmpIOp::create(b, arith::CmpIPredicate::ult, source[axis],
                                tensor::DimOp::create(b, pack.getSource(), axis)));
    }
    const auto read = [&](mlir::OpBuilder& in) -> mlir::Value {
      return tensor::ExtractOp::create(in, place, pack.getSource(), source);
    };
    if (!pack.getPaddingValue()) {
      tensor::YieldOp::create(b, read(b));
      return;
    }
    auto choice = mlir::scf::IfOp::create(
        b, is_inside,
        [&](mlir::OpBuilder& in, mlir::Location) {
          mlir::scf::YieldOp::create(in, place, read(in));
        },
        [&](mlir::OpBuilder& in, mlir::Location) {
          mlir::scf::YieldOp::create(in, place, pack.getPaddingValue());
        });
    tensor::YieldOp::create(b, choice.getResult(0));
  };
  rewriter.setInsertionPoint(pack);
  const llvm::SmallVector<mlir::Value> dynamic_lengths =
      tensor::createDynamicDimValues(rewriter, pack.getLoc(), pack.getDest());
  rewriter.replaceOpWithNewOp<tensor::GenerateOp>(pack, pack.getDestType(), dynamic_lengths,
                                                  element_at);
}

}  // namespace

// One that cannot be decomposed stays, and a later step names it.
void decompose_composites(mlir::ModuleOp module) {
  mlir::IRRewriter b(module.getContext());
  for (auto softmax : all_in<linalg::SoftmaxOp>(module)) {
    if (!softmax.hasPureTensorSemantics()) continue;
    if (const auto results = softmax.decomposeOperation(b); mlir::succeeded(results))
      b.replaceOp(softmax, *results);
  }
  for (auto pack : all_in<linalg::PackOp>(module)) {
    if (mlir::failed(linalg::lowerPack(b, pack))) gather_tiles(b, pack);
  }
  for (auto unpack : all_in<linalg::UnPackOp>(module)) std::ignore = linalg::lowerUnPack(b, unpack);
}

void replace_tensor_globals(mlir::ModuleOp module) {
  namespace program = mlir::ml_program;
  mlir::IRRewriter b(module.getContext());
  const auto memref_for = [](mlir::Type type) {
    const auto tensor = mlir::cast<mlir::RankedTensorType>(type);
    return mlir::MemRefType::get(tensor.getShape(), tensor.getElementType());
  };
  llvm::StringSet<> replaced;
  for (auto global : all_in<program::GlobalOp>(module)) {
    const auto type = mlir::dyn_cast<mlir::RankedTensorType>(global.getType());
    const mlir::Attribute value = global.getValue().value_or(b.getUnitAttr());
    if (!type || !type.hasStaticShape() || !mlir::isa<mlir::ElementsAttr, mlir::UnitAttr>(value))
      continue;
    replaced.insert(global.getSymName());
    b.setInsertionPoint(global);
    b.replaceOpWithNewOp<memref::GlobalOp>(global, global.getSymName(), b.getStringAttr("private"),
                                           memref_for(type), value, /*constant=*/false,
                                           /*alignment=*/mlir::IntegerAttr());
  }
  const auto global_of = [&](auto op, mlir::Type type) -> mlir::Value {
    const llvm::StringRef name = op.getGlobal().getLeafReference();
    if (!replaced.contains(name)) return nullptr;
    b.setInsertionPoint(op);
    return memref::GetGlobalOp::create(b, op.getLoc(), memref_for(type), name);
  };
  const auto replace_load = [&](auto load) {
    const mlir::Value global = global_of(load, load.getType());
    if (!global) return;
    const mlir::Value copy = memref::AllocOp::create(b, load.getLoc(), memref_for(load.getType()));
    memref::CopyOp::create(b, load.getLoc(), global, copy);
    b.replaceOpWithNewOp<mlir::bufferization::ToTensorOp>(load, load.getType(), copy,
                                                          /*restrict=*/true, /*writable=*/true);
  };
  llvm::for_each(all_in<program::GlobalLoadOp>(module), replace_load);
  llvm::for_each(all_in<program::GlobalLoadConstOp>(module), replace_load);
  for (auto store : all_in<program::GlobalStoreOp>(module)) {
    if (const mlir::Value global = global_of(store, store.getValue().getType())) {
      b.replaceOpWithNewOp<mlir::bufferization::MaterializeInDestinationOp>(store, store.getValue(),
                                                                            global)
          .setWritable(true);
    }
  }
}

void copy_printed_tensors(mlir::ModuleOp module) {
  for (auto call : all_in<mlir::func::CallOp>(module)) {
    if (!is_array_utility(call.getCallee())) continue;
    for (mlir::OpOperand& operand : call->getOpOperands()) {
      auto cast = operand.get().getDefiningOp<mlir::tensor::CastOp>();
      if (!cast || !cast.getSource().getType().hasRank()) continue;
      mlir::ImplicitLocOpBuilder b(call.getLoc(), call);
      const mlir::Value copy = mlir::bufferization::AllocTensorOp::create(
          b, mlir::cast<mlir::RankedTensorType>(cast.getSource().getType()), mlir::ValueRange(),
          cast.getSource());
      operand.set(mlir::tensor::CastOp::create(b, cast.getType(), copy));
    }
  }
}

void replace_copies(mlir::ModuleOp module) {
  for (auto copy : all_in<memref::CopyOp>(module)) {
    if (!copy.getSource().getType().hasRank() || !copy.getTarget().getType().hasRank()) continue;
    mlir::OpBuilder b(copy);
    linalg::CopyOp::create(b, copy.getLoc(), copy.getSource(), copy.getTarget());
    copy.erase();
  }
}

void replace_expansions(mlir::ModuleOp module) {
  mlir::IRRewriter b(module.getContext());
  const mlir::AffineExpr product = b.getAffineSymbolExpr(0) * b.getAffineSymbolExpr(1);
  for (auto expand : all_in<memref::ExpandShapeOp>(module)) {
    if (expand.getOutputShape().size() < 2) continue;
    b.setInsertionPoint(expand);
    auto source = memref::ExtractStridedMetadataOp::create(b, expand.getLoc(), expand.getSrc());
    const auto lengths =
        mlir::getMixedValues(expand.getStaticOutputShape(), expand.getOutputShape(), b);
    const auto [stated_strides, stated_offset] = expand.getResultType().getStridesAndOffset();
    const auto stated_or = [&](std::int64_t stated,
                               mlir::OpFoldResult computed) -> mlir::OpFoldResult {
      if (mlir::ShapedType::isStatic(stated)) return b.getIndexAttr(stated);
      return mlir::getValueOrCreateConstantIndexOp(b, expand.getLoc(), computed);
    };

    llvm::SmallVector<mlir::OpFoldResult> strides(lengths.size());
    for (const auto [axis, group] : llvm::enumerate(expand.getReassociationIndices())) {
      mlir::OpFoldResult stride = source.getStrides()[axis];
      for (const std::int64_t part : llvm::reverse(group)) {
        strides[part] = stated_or(stated_strides[part], stride);
        stride = mlir::affine::makeComposedFoldedAffineApply(b, expand.getLoc(), product,
                                                             {stride, lengths[part]});
      }
    }
    b.replaceOpWithNewOp<memref::ReinterpretCastOp>(
        expand, expand.getResultType(), source.getBaseBuffer(),
        stated_or(stated_offset, source.getOffset()), lengths, strides);
  }
}

void replace_math(mlir::ModuleOp module) {
  mlir::RewritePatternSet patterns(module.getContext());
#if LLVM_VERSION_MAJOR >= 22
  mlir::math::populateExpansionPatterns(patterns, {"rsqrt", "clampf"});
#else
  mlir::populateExpandRsqrtPattern(patterns);
#endif
  mlir::walkAndApplyPatterns(module, std::move(patterns));
}

void replace_scans(mlir::ModuleOp module) {
  mlir::RewritePatternSet patterns(module.getContext());
  mlir::vector::populateVectorScanLoweringPatterns(patterns);
  mlir::walkAndApplyPatterns(module, std::move(patterns));
}

}  // namespace jitkeep::codegen
