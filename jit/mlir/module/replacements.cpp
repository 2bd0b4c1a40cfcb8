#include "jit/mlir/module/replacements.h"

#include <llvm/Config/llvm-config.h>
#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Linalg/Transforms/Transforms.h>
#include <mlir/Dialect/Math/Transforms/Passes.h>
#include <mlir/Transforms/WalkPatternRewriteDriver.h>

#include "jit/mlir/module/checks.h"

namespace jitkeep::codegen {

namespace linalg = mlir::linalg;
namespace memref = mlir::memref;

// One that cannot be decomposed stays, and a later step names it.
void decompose_composites(mlir::ModuleOp module) {
  mlir::IRRewriter b(module.getContext());
  for (auto softmax : all_in<linalg::SoftmaxOp>(module)) {
    if (!softmax.hasPureTensorSemantics()) continue;
    if (const auto results = softmax.decomposeOperation(b); mlir::succeeded(results))
      b.replaceOp(softmax, *results);
  }
  for (auto pack : all_in<linalg::PackOp>(module)) std::ignore = linalg::lowerPack(b, pack);
  for (auto unpack : all_in<linalg::UnPackOp>(module)) std::ignore = linalg::lowerUnPack(b, unpack);
}

void replace_copies(mlir::ModuleOp module) {
  for (auto copy : all_in<memref::CopyOp>(module)) {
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

}  // namespace jitkeep::codegen
