#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "jit/mlir/steps.h"

namespace jitkeep::codegen {
namespace {

/// Tells LLVM what the plan guarantees.
void mark_functions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isIntrinsic()) continue;
    function.setDoesNotThrow();
    if (function.isDeclaration()) {
      function.setDoesNotAccessMemory();
      function.setWillReturn();
      continue;
    }
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    for (llvm::Argument& operand : function.args()) operand.addAttr(llvm::Attribute::NoAlias);
  }
}

class EntryWriter {
 public:
  EntryWriter(llvm::Module& module, const Plan& plan)
      : module_(module),
        plan_(plan),
        b_(module.getContext()),
        entry_(&declare_entry(module)),
        constants_(plan.buffers.size()) {
    b_.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", entry_));
  }

  llvm::CallInst* call(const Stage& stage, const std::string& function) {
    const Nest& nest = stage.nest;
    llvm::SmallVector<llvm::Value*> operands;
    for (const Address& address : stage.addresses) {
      const Walk& walk =
          operands.size() < nest.inputs.size() ? nest.inputs[operands.size()] : nest.output;
      const std::int64_t first = address.offset + Reach(nest, walk).first;
      operands.push_back(advance(start_of(address.buffer), first * size_of(walk.dtype)));
    }
    return b_.CreateCall(module_.getFunction(function), operands);
  }

  void finish() { b_.CreateRet(b_.getInt32(0)); }

 private:
  llvm::Value* advance(llvm::Value* pointer, std::uint64_t bytes) {
    return b_.CreatePtrAdd(pointer, b_.getInt64(bytes));
  }

  llvm::Value* start_of(std::uint32_t id) {
    const Buffer& buffer = plan_.buffers[id];
    if (buffer.kind == Buffer::Kind::scratch) return advance(entry_->getArg(2), buffer.position);
    if (buffer.kind == Buffer::Kind::parameter) {
      return b_.CreateLoad(b_.getPtrTy(),
                           advance(entry_->getArg(0), buffer.position * sizeof(void*)));
    }
    if (constants_[id] == nullptr) {
      constants_[id] = b_.CreateGlobalString(buffer.data, "", 0, &module_, /*AddNull=*/false);
      constants_[id]->setAlignment(llvm::Align(sizeof(double)));
    }
    return constants_[id];
  }

  llvm::Module& module_;
  const Plan& plan_;
  llvm::IRBuilder<> b_;
  llvm::Function* entry_;
  std::vector<llvm::GlobalVariable*> constants_;
};

}  // namespace

llvm::Function& declare_entry(llvm::Module& module) {
  llvm::Type* const pointer = llvm::PointerType::getUnqual(module.getContext());
  auto* const type =
      llvm::FunctionType::get(llvm::Type::getInt32Ty(module.getContext()),
                              {pointer, pointer, pointer, pointer}, /*isVarArg=*/false);
  auto* const entry =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, kEntrySymbol, module);
  entry->setDoesNotThrow();
  return *entry;
}

void add_entry(llvm::Module& module, const Plan& plan, std::span<const std::string> functions) {
  mark_functions(module);
  EntryWriter writer(module, plan);
  llvm::CallInst* last = nullptr;
  for (std::size_t stage = 0; stage < plan.stages.size(); ++stage) {
    last = writer.call(plan.stages[stage], functions[stage]);
  }
  writer.finish();

  // A tiny kernel would feel the call. Other stages stay apart, so that compile time stays linear.
  if (plan.stages.size() != 1) return;
  llvm::Function* const stage = last->getCalledFunction();
  if (llvm::InlineFunctionInfo unused; llvm::InlineFunction(*last, unused).isSuccess()) {
    stage->eraseFromParent();
  }
}

}  // namespace jitkeep::codegen
