#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "jit/mlir/steps.h"

namespace jitkeep::codegen {
namespace {

/// LLVM's time grows faster than a function's length, so a long program is cut into parts.
constexpr std::size_t kMostInstructionsInPart = 64;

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
    for (llvm::Argument& operand : function.args()) {
      if (operand.getType()->isPointerTy()) operand.addAttr(llvm::Attribute::NoAlias);
    }
  }
}

struct Program {
  const Plan& plan;
  std::span<const std::string> functions;
  std::vector<llvm::GlobalVariable*> constants;

  /// The instruction after this one and all that are nested in it.
  std::size_t after(std::size_t at) const {
    const auto* const control = std::get_if<Control<Address>>(&plan.program[at]);
    return at + 1 + (control != nullptr ? control->nested() : 0);
  }
};

/// Writes the entry, a part of it, or a round of a parallel loop.
class PartWriter {
 public:
  /// The entry's arguments, and then the counters of the controls around an instruction.
  using Frame = llvm::SmallVector<llvm::Value*>;

  /// The frame is the function's arguments, unless `write_round` is called.
  PartWriter(Program& program, llvm::Function& function)
      : program_(program),
        function_(function),
        b_(new_block()),
        frame_(llvm::make_pointer_range(function.args())) {}

  void write_whole(std::size_t first, std::size_t end) {
    write(first, end);
    b_.CreateRet(b_.getInt32(0));
  }

  // The algebra of an Extent.
  using Value = llvm::Value*;
  Value number(std::int64_t value) const { return b_.getInt64(value); }
  Value add(Value x, Value y) const { return b_.CreateAdd(x, y); }
  Value multiply(Value x, Value y) const { return b_.CreateMul(x, y); }
  Value quotient(Value x, Value y) const {
    return b_.CreateUDiv(b_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x, number(0)), y);
  }
  Value symbol(std::uint32_t index) const {
    const std::uint32_t of_call = program_.plan.symbol_count;
    return index >= of_call ? frame_[kCounters + index - of_call]
                            : word_of(frame_[kScalars], index, b_.getInt64Ty());
  }

 private:
  static constexpr std::size_t kBuffers = 0;
  static constexpr std::size_t kScalars = 1;
  static constexpr std::size_t kScratch = 2;
  static constexpr std::size_t kSpreader = 3;
  static constexpr std::size_t kCounters = 4;

  llvm::BasicBlock* new_block() const {
    return llvm::BasicBlock::Create(function_.getContext(), "", &function_);
  }

  void write(std::size_t first, std::size_t end) {
    if (end - first > kMostInstructionsInPart && program_.after(first) != end) {
      write_in_parts(first, end);
      return;
    }
    for (std::size_t at = first; at < end; at = program_.after(at)) {
      if (const auto* const stage = std::get_if<Stage>(&program_.plan.program[at])) {
        call(*stage, program_.functions[at]);
        continue;
      }
      const auto& control = std::get<Control<Address>>(program_.plan.program[at]);
      control.flow == Flow::parallel ? write_parallel(control, at + 1)
                                     : write_control(control, at + 1);
    }
  }

  /// No part is all of the range, and there are not many more of them than a part has instructions.
  void write_in_parts(std::size_t first, std::size_t end) {
    const std::size_t most =
        std::max(kMostInstructionsInPart, (end - first) / kMostInstructionsInPart);
    while (first < end) {
      std::size_t part_end = program_.after(first);
      while (part_end < end && program_.after(part_end) - first <= most)
        part_end = program_.after(part_end);
      call_part(first, part_end);
      first = part_end;
    }
  }

  static llvm::FunctionType* type_taking(llvm::ArrayRef<Value> arguments, llvm::Type* result) {
    const auto types = llvm::map_to_vector(arguments, [](Value x) { return x->getType(); });
    return llvm::FunctionType::get(result, types, /*isVarArg=*/false);
  }

  llvm::Function& new_function(llvm::ArrayRef<Value> arguments) const {
    auto* const function =
        llvm::Function::Create(type_taking(arguments, b_.getInt32Ty()),
                               llvm::GlobalValue::InternalLinkage, "", function_.getParent());
    function->setDoesNotThrow();
    return *function;
  }

  void call_part(std::size_t first, std::size_t end) {
    llvm::Function& part = new_function(frame_);
    PartWriter(program_, part).write_whole(first, end);
    b_.CreateCall(&part, frame_);
  }

  /// The rounds get a copy of the frame as their context.
  void write_parallel(const Control<Address>& control, std::size_t body) {
    llvm::BasicBlock& top = function_.getEntryBlock();
    llvm::Value* const context = llvm::IRBuilder<>(&top, top.begin())
                                     .CreateAlloca(b_.getInt64Ty(), number(std::ssize(frame_)));
    for (const auto [index, word] : llvm::enumerate(frame_))
      b_.CreateStore(word, b_.CreateConstGEP1_64(b_.getInt64Ty(), context, index));

    llvm::Value* const count = control.count.compute(*this);
    llvm::Value* const locals = pointer_to(control.flag, DType::boolean);
    llvm::Function& round = new_function({context, count, locals});
    PartWriter(program_, round).write_round(frame_, body, body + control.body);

    llvm::Value* const size = program_.plan.buffers[control.flag.buffer].size.compute(*this);
    const Frame arguments{frame_[kSpreader], &round, context, count, locals, size};
    b_.CreateCall(type_taking(arguments, b_.getVoidTy()),
                  b_.CreateLoad(b_.getPtrTy(), frame_[kSpreader]), arguments);
  }

  void write_round(const Frame& outer, std::size_t first, std::size_t end) {
    frame_.clear();
    for (const auto [index, word] : llvm::enumerate(outer)) {
      frame_.push_back(
          word_of(function_.getArg(0), static_cast<std::uint32_t>(index), word->getType()));
    }
    frame_.push_back(function_.getArg(1));
    locals_ = function_.getArg(2);
    write_whole(first, end);
  }

  void write_control(const Control<Address>& control, std::size_t body) {
    llvm::BasicBlock* const before = b_.GetInsertBlock();
    llvm::BasicBlock* const test = new_block();
    llvm::BasicBlock* const taken = new_block();
    llvm::BasicBlock* const not_taken = new_block();
    llvm::BasicBlock* const done = new_block();
    b_.CreateBr(test);

    b_.SetInsertPoint(test);
    llvm::PHINode* round = nullptr;
    if (control.flow == Flow::repeat) {
      round = b_.CreatePHI(b_.getInt64Ty(), 2);
      round->addIncoming(number(0), before);
      b_.CreateCondBr(b_.CreateICmpSLT(round, control.count.compute(*this)), taken, not_taken);
    } else {
      llvm::Value* const flag =
          b_.CreateLoad(b_.getInt8Ty(), pointer_to(control.flag, DType::boolean));
      b_.CreateCondBr(b_.CreateIsNotNull(flag), taken, not_taken);
    }

    b_.SetInsertPoint(taken);
    frame_.push_back(round != nullptr ? round : number(0));
    write(body, body + control.body);
    if (round != nullptr) round->addIncoming(add(round, number(1)), b_.GetInsertBlock());
    b_.CreateBr(control.flow == Flow::branch ? done : test);

    b_.SetInsertPoint(not_taken);
    write(body + control.body, body + control.nested());
    frame_.pop_back();
    b_.CreateBr(done);
    b_.SetInsertPoint(done);
  }

  void call(const Stage& stage, const std::string& function) {
    llvm::SmallVector<Value> operands;
    for (const auto& [buffer, offset] : stage.addresses) {
      const Walk& walk = stage.walk(operands.size());
      operands.push_back(
          walk.kind == Walk::Kind::counting
              ? offset.compute(*this)
              : pointer_to({buffer, offset + stage.nest.lowest_offset(walk)}, walk.dtype));
    }
    for (const std::uint32_t index : stage.nest.symbols()) operands.push_back(symbol(index));
    b_.CreateCall(function_.getParent()->getFunction(function), operands);
  }

  Value pointer_to(const Address& address, DType dtype) {
    const Extent bytes = program_.plan.buffers[address.buffer].position +
                         address.offset * static_cast<std::int64_t>(size_of(dtype));
    llvm::Value* const start = start_of(address.buffer);
    return b_.CreatePtrAdd(start, bytes.compute(*this));
  }

  Value start_of(std::uint32_t id) {
    const Buffer& buffer = program_.plan.buffers[id];
    if (buffer.kind == Buffer::Kind::scratch) return frame_[kScratch];
    if (buffer.kind == Buffer::Kind::local) return locals_;
    if (buffer.kind == Buffer::Kind::parameter)
      return word_of(frame_[kBuffers], buffer.parameter, b_.getPtrTy());
    llvm::GlobalVariable*& constant = program_.constants[id];
    if (constant == nullptr) {
      constant =
          b_.CreateGlobalString(buffer.data, "", 0, function_.getParent(), /*AddNull=*/false);
      constant->setAlignment(llvm::Align(sizeof(double)));
    }
    return constant;
  }

  /// From one of the convention's tables, which no stage changes.
  Value word_of(Value table, std::uint32_t index, llvm::Type* type) const {
    llvm::LoadInst* const load = b_.CreateLoad(type, b_.CreateConstGEP1_64(type, table, index));
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b_.getContext(), {}));
    return load;
  }

  Program& program_;
  llvm::Function& function_;
  mutable llvm::IRBuilder<> b_;
  Frame frame_;
  Value locals_ = nullptr;  ///< In a round, which is too short to have parts.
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
  Program program{plan, functions, std::vector<llvm::GlobalVariable*>(plan.buffers.size())};
  PartWriter(program, declare_entry(module)).write_whole(0, plan.program.size());

  // A tiny kernel would feel the call. Other stages stay apart, so that compile time stays linear.
  if (functions.size() != 1 || functions[0].empty()) return;
  llvm::Function* const stage = module.getFunction(functions[0]);
  llvm::InlineFunctionInfo unused;
  if (llvm::InlineFunction(*llvm::cast<llvm::CallInst>(stage->user_back()), unused).isSuccess()) {
    stage->eraseFromParent();
  }
}

}  // namespace jitkeep::codegen
