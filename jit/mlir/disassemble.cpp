#include <fmt/format.h>
#include <llvm-c/Disassembler.h>

#include <array>
#include <iterator>
#include <memory>

#include "jit/mlir/backend.h"
#include "jit/mlir/target_machine.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::codegen {

std::string disassemble(const KernelImage& image) {
  const CpuTarget& richest = cpu_targets().back();
  target_machine(richest);  // Registers the processor family with LLVM.
  const std::unique_ptr<void, decltype(&LLVMDisasmDispose)> decoder(
      LLVMCreateDisasmCPU(std::string(kTargetTriple).c_str(), std::string(richest.name).c_str(),
                          nullptr, 0, nullptr, nullptr),
      &LLVMDisasmDispose);
  if (!decoder) fail(ErrorCode::compile_failed, "LLVM has no disassembler for {}", kTargetTriple);

  std::string text;
  const auto out = std::back_inserter(text);
  std::vector<std::uint8_t> code(image.memory.begin(), image.memory.begin() + image.code_size);
  for (std::size_t offset = 0; offset < code.size();) {
    if (offset == image.entry) text += "entry:\n";
    std::array<char, 256> line{};
    const std::size_t length = LLVMDisasmInstruction(
        decoder.get(), &code[offset], code.size() - offset, offset, line.data(), line.size());
    fmt::format_to(out, "{:6x}  {}\n", offset, length > 0 ? trimmed(line.data()) : "(padding)");
    offset += std::max<std::size_t>(length, 1);
  }
  for (const auto& [offset, symbol] : image.pointers) {
    fmt::format_to(out, "{:6x}  .quad\t{}\n", offset, symbol.empty() ? "(this image)" : symbol);
  }
  return text;
}

}  // namespace jitkeep::codegen
