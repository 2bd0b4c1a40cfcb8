#include "jit/mlir/target_machine.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <map>
#include <memory>

#include "support/fail.h"

namespace jitkeep::codegen {

llvm::TargetMachine& target_machine(const CpuTarget& target) {
  static std::map<std::string_view, std::unique_ptr<llvm::TargetMachine>> machines;
  std::unique_ptr<llvm::TargetMachine>& machine = machines[target.name];
  if (machine) return *machine;

  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetDisassembler();
  const llvm::Triple triple{llvm::StringRef(kTargetTriple)};
  std::string problem;
  const llvm::Target* const family = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (family == nullptr) fail(ErrorCode::compile_failed, "{}", problem);
  machine.reset(family->createTargetMachine(triple, target.name, /*Features=*/"", {},
                                            llvm::Reloc::PIC_, llvm::CodeModel::Small));
  return *machine;
}

}  // namespace jitkeep::codegen
