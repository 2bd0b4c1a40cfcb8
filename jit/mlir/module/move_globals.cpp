// A loaded image is read-only, is shared, and may be evicted. So what a module changes lives in the
// runtime, and the image keeps only the initial values.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include "jit/mlir/module/module_steps.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

bool holds_pointers(const llvm::Type* type) {
  return type->isPointerTy() || llvm::any_of(type->subtypes(), holds_pointers);
}

llvm::FunctionCallee declare_global_import(llvm::Module& module) {
  llvm::IRBuilder<> b(module.getContext());
  llvm::FunctionCallee import = module.getOrInsertFunction(
      kGlobalImport, b.getPtrTy(), b.getInt64Ty(), b.getPtrTy(), b.getInt64Ty(), b.getInt64Ty());
  // Its answer is the same throughout a call, so LLVM may take it out of a loop.
  llvm::cast<llvm::Function>(import.getCallee())->setDoesNotAccessMemory();
  return import;
}

void move_global(llvm::GlobalVariable& global, std::uint64_t position) {
  llvm::convertUsersOfConstantsToInstructions({&global});
  const auto is_in_code = [](const llvm::User* user) { return llvm::isa<llvm::Instruction>(user); };
  if (holds_pointers(global.getValueType()) || !llvm::all_of(global.users(), is_in_code)) {
    fail(ErrorCode::compile_failed,
         "the mutable global {} holds an address, or a global holds its address; no address "
         "outlives a call",
         global.getName().str());
  }
  llvm::Module& module = *global.getParent();
  const llvm::DataLayout& layout = module.getDataLayout();
  const llvm::Constant* const initial = global.getInitializer();
  const bool starts_as_zeros = initial->isNullValue() || llvm::isa<llvm::UndefValue>(initial);

  llvm::DenseMap<llvm::Function*, llvm::Value*> address_in;
  for (llvm::Use* const use : llvm::to_vector(llvm::make_pointer_range(global.uses()))) {
    llvm::Function* const function = llvm::cast<llvm::Instruction>(use->getUser())->getFunction();
    llvm::Value*& address = address_in[function];
    if (address == nullptr) {
      llvm::IRBuilder<> b(&*function->getEntryBlock().getFirstInsertionPt());
      address =
          b.CreateCall(declare_global_import(module),
                       {b.getInt64(position),
                        starts_as_zeros ? llvm::Constant::getNullValue(b.getPtrTy()) : &global,
                        b.getInt64(layout.getTypeAllocSize(global.getValueType())),
                        b.getInt64(layout.getPreferredAlign(&global).value())});
    }
    use->set(address);
  }
  global.setConstant(true);
  global.setThreadLocal(false);
}

}  // namespace

void move_globals(llvm::Module& module) {
  if (module.getNamedGlobal("llvm.global_ctors") != nullptr ||
      module.getNamedGlobal("llvm.global_dtors") != nullptr) {
    fail(ErrorCode::compile_failed,
         "global constructors and destructors are not supported, as code is loaded many times");
  }
  std::uint64_t position = 0;
  for (llvm::GlobalVariable& global : module.globals()) {
    if (!global.isConstant() && global.hasInitializer()) move_global(global, position++);
  }
}

}  // namespace jitkeep::codegen
