#pragma once

#include "support/system/cpu.h"

namespace llvm {
class TargetMachine;
}

namespace jitkeep::codegen {

/// Made once for each target, as that takes longer than a small compile. For one thread only.
llvm::TargetMachine& target_machine(const CpuTarget& target);

}  // namespace jitkeep::codegen
