// Dynamic lengths that do not fit each other would read and write out of bounds. These checks make
// that an error of the call.
#pragma once

#include <mlir/IR/BuiltinOps.h>

#include <string>

namespace jitkeep::codegen {

/// A list, so that the module may be changed while going through it.
template <class Op>
llvm::SmallVector<Op> all_in(mlir::ModuleOp module) {
  llvm::SmallVector<Op> found;
  module.walk([&](Op op) { found.push_back(op); });
  return found;
}

/// For the module as it was written, before any pass relies on its shapes being right.
void check_shapes(mlir::ModuleOp module);

/// For the module on memrefs, with the copies and views that stand for its tensors.
void check_accesses(mlir::ModuleOp module);

/// Turns each cf.assert, which would abort the program, into a call of kCheckFunction. Gives their
/// messages, each ended by a zero byte.
std::string replace_assertions(mlir::ModuleOp module);

}  // namespace jitkeep::codegen
