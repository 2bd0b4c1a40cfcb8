#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "jit/mlir/module/module_steps.h"

namespace jitkeep::codegen {
namespace {

using IrBuilder = llvm::IRBuilder<>;

llvm::BasicBlock* new_block(llvm::Function& function) {
  return llvm::BasicBlock::Create(function.getContext(), "", &function);
}

llvm::Value* word_at(IrBuilder& b, llvm::Value* words, std::uint64_t position) {
  return b.CreateConstGEP1_64(b.getInt64Ty(), words, position);
}

void define_check(llvm::Function& check, const std::string& messages) {
  llvm::Module& module = *check.getParent();
  IrBuilder b(new_block(check));
  llvm::BasicBlock* const holds = new_block(check);
  llvm::BasicBlock* const broken = new_block(check);
  b.CreateCondBr(check.getArg(0), holds, broken);
  b.SetInsertPoint(holds);
  b.CreateRetVoid();
  b.SetInsertPoint(broken);
  b.CreateCall(module.getOrInsertFunction(kFailImport, b.getVoidTy(), b.getPtrTy()),
               {b.CreatePtrAdd(b.CreateGlobalString(messages), check.getArg(1))});
  b.CreateUnreachable();
}

/// Gives each number or pointer in the value a word of its own.
void store_words(IrBuilder& b, llvm::Value* value, llvm::Value* words, std::uint64_t& next) {
  const llvm::Type* const type = value->getType();
  if (type->isVoidTy()) return;
  if (!type->isAggregateType()) {
    b.CreateStore(type->isIntegerTy(1) ? b.CreateZExt(value, b.getInt8Ty()) : value,
                  word_at(b, words, next++));
    return;
  }
  const std::uint64_t count =
      type->isArrayTy() ? type->getArrayNumElements() : type->getStructNumElements();
  for (unsigned part = 0; part < count; ++part) {
    store_words(b, b.CreateExtractValue(value, part), words, next);
  }
}

void call_with_words(IrBuilder& b, llvm::Function& function, llvm::Function& entry) {
  llvm::SmallVector<llvm::Value*> arguments;
  for (const llvm::Argument& parameter : function.args()) {
    arguments.push_back(
        b.CreateLoad(parameter.getType(), word_at(b, entry.getArg(1), 1 + parameter.getArgNo())));
  }
  llvm::Value* const results = b.CreateCall(&function, arguments);
  std::uint64_t next = 0;
  store_words(b, results, b.CreateLoad(b.getPtrTy(), entry.getArg(0)), next);
  b.CreateRet(b.getInt32(0));
}

void redirect(llvm::Module& module, std::string_view from, std::string_view to) {
  if (llvm::Function* const function = module.getFunction(from)) {
    function->replaceAllUsesWith(
        module.getOrInsertFunction(to, function->getFunctionType()).getCallee());
  }
}

}  // namespace

void add_dispatcher(llvm::Module& module, std::span<const MlirImage::Function> functions,
                    const std::string& messages) {
  define_check(*module.getFunction(kCheckFunction), messages);
  for (llvm::GlobalObject& global : module.global_objects()) {
    if (auto* const function = llvm::dyn_cast<llvm::Function>(&global)) function->setDoesNotThrow();
    if (global.isDeclaration()) continue;
    global.setLinkage(llvm::GlobalValue::InternalLinkage);
    if (global.getName() == kEntrySymbol) global.setName("");
  }
  // So that any block can be freed either way, and none outlives the call.
  redirect(module, "malloc", kAllocateImport);
  redirect(module, "free", kFreeImport);
  if (llvm::Function* const allocate = module.getFunction(kAllocateImport)) {
    allocate->setReturnDoesNotAlias();
  }

  llvm::Function& entry = declare_entry(module);
  IrBuilder b(new_block(entry));
  llvm::BasicBlock* const no_such_function = new_block(entry);
  llvm::SwitchInst* const choice =
      b.CreateSwitch(b.CreateLoad(b.getInt64Ty(), entry.getArg(1)), no_such_function);
  b.SetInsertPoint(no_such_function);
  b.CreateRet(b.getInt32(1));
  for (std::size_t position = 0; position < functions.size(); ++position) {
    if (!functions[position].problem.empty()) continue;
    b.SetInsertPoint(new_block(entry));
    choice->addCase(b.getInt64(position), b.GetInsertBlock());
    call_with_words(b, *module.getFunction(std::string(kUserPrefix) + functions[position].name),
                    entry);
  }
}

}  // namespace jitkeep::codegen
