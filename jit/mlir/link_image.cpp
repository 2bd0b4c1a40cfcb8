// JITLink, made to link into a byte string at a made-up address and to list the pointers that
// depend on the real one. Every callback here runs before `jitlink::link` returns.
#include <llvm/ExecutionEngine/JITLink/JITLink.h>
#include <llvm/ExecutionEngine/JITLink/x86_64.h>

#include <algorithm>
#include <cstring>

#include "jit/mlir/steps.h"
#include "support/fail.h"

namespace jitkeep::codegen {
namespace {

namespace jitlink = llvm::jitlink;
using llvm::orc::ExecutorAddr;
using llvm::orc::MemProt;

constexpr ExecutorAddr kImageBase{0x1000'0000};
// Were imports within 2 GiB of the image, JITLink would call them directly and skip its stubs.
constexpr ExecutorAddr kImportPlaceholder{0x7000'0000'0000};

llvm::Error problem(const std::string& message) { return llvm::createStringError(message); }

bool allows(const jitlink::Block& block, MemProt protection) {
  using llvm::BitmaskEnumDetail::operator&;
  return (block.getSection().getMemProt() & protection) != MemProt::None;
}

/// The name that a stub or a GOT entry leads to.
llvm::StringRef destination(const jitlink::Block& block) {
  if (block.edges_size() != 1) return {};
  const jitlink::Symbol& target = block.edges().begin()->getTarget();
  if (target.hasName()) return *target.getName();
  return target.isDefined() && &target.getBlock() != &block ? destination(target.getBlock()) : "";
}

/// Code first, and in an order that does not depend on JITLink's hash tables.
std::vector<jitlink::Block*> blocks_in_order(jitlink::LinkGraph& graph) {
  std::vector<jitlink::Block*> blocks;
  for (jitlink::Section& section : graph.sections()) {
    if (section.getMemLifetime() == llvm::orc::MemLifetime::NoAlloc) continue;
    llvm::append_range(blocks, section.blocks());
  }
  std::ranges::sort(blocks, {}, [](const jitlink::Block* block) {
    return std::tuple(!allows(*block, MemProt::Exec), block->getSection().getOrdinal(),
                      block->getAddress(), destination(*block));
  });
  return blocks;
}

class ImageMemory final : public jitlink::JITLinkMemoryManager {
 public:
  explicit ImageMemory(KernelImage& image) : image_(image) {}

  void allocate(const jitlink::JITLinkDylib* /*library*/, jitlink::LinkGraph& graph,
                OnAllocatedFunction done) override {
    const std::vector<jitlink::Block*> blocks = blocks_in_order(graph);
    ExecutorAddr end = kImageBase;
    for (jitlink::Block* const block : blocks) {
      const llvm::StringRef section = block->getSection().getName();
      if (allows(*block, MemProt::Write) && !section.starts_with(".data.rel.ro")) {
        done(problem("an image is read-only, and cannot have " + section.str()));
        return;
      }
      block->setAddress(jitlink::alignToBlock(end, *block));
      end = block->getRange().End;
      if (allows(*block, MemProt::Exec))
        image_.code_size = static_cast<std::uint32_t>(end - kImageBase);
    }

    image_.memory.resize(end - kImageBase);
    for (jitlink::Block* const block : blocks) {
      if (block->isZeroFill()) continue;
      char* const place = &image_.memory[block->getAddress() - kImageBase];
      std::ranges::copy(block->getContent(), place);
      block->setMutableContent({place, block->getSize()});
    }
    done(std::make_unique<Allocation>());
  }

  void deallocate(std::vector<FinalizedAlloc> /*allocations*/,
                  OnDeallocatedFunction done) override {
    done(llvm::Error::success());
  }

 private:
  struct Allocation final : InFlightAlloc {
    void abandon(OnAbandonedFunction done) override { done(llvm::Error::success()); }
    void finalize(OnFinalizedFunction done) override { done(FinalizedAlloc(kImageBase)); }
  };

  KernelImage& image_;
};

class ImageLinker final : public jitlink::JITLinkContext {
 public:
  ImageLinker(KernelImage& image, std::string& failure)
      : JITLinkContext(nullptr), image_(image), failure_(failure), memory_(image) {}

  jitlink::JITLinkMemoryManager& getMemoryManager() override { return memory_; }
  void notifyFailed(llvm::Error error) override { failure_ = llvm::toString(std::move(error)); }
  void notifyFinalized(ImageMemory::FinalizedAlloc allocation) override { allocation.release(); }

  void lookup(const LookupMap& imports,
              std::unique_ptr<jitlink::JITLinkAsyncLookupContinuation> next) override {
    jitlink::AsyncLookupResult found;
    for (const auto& [name, flags] : imports) {
      if (!library_of_import(*name)) {
        next->run(problem("a kernel cannot import " + (*name).str()));
        return;
      }
      found[name] = {kImportPlaceholder, llvm::JITSymbolFlags::Exported};
    }
    next->run(std::move(found));
  }

  llvm::Error notifyResolved(jitlink::LinkGraph& graph) override {
    const jitlink::Symbol* const entry = graph.findDefinedSymbolByName(graph.intern(kEntrySymbol));
    if (entry == nullptr) return problem("the kernel has no entry");
    image_.entry = static_cast<std::uint32_t>(entry->getAddress() - kImageBase);
    return llvm::Error::success();
  }

  llvm::Error modifyPassConfig(jitlink::LinkGraph& /*graph*/,
                               jitlink::PassConfiguration& passes) override {
    passes.PostFixupPasses.emplace_back([this](jitlink::LinkGraph& graph) {
      for (const jitlink::Block* const block : blocks_in_order(graph)) record_pointers(*block);
      return llvm::Error::success();
    });
    return llvm::Error::success();
  }

 private:
  /// Position-independent code has no other absolute address.
  void record_pointers(const jitlink::Block& block) {
    for (const jitlink::Edge& edge : block.edges()) {
      if (edge.getKind() != jitlink::x86_64::Pointer64) continue;
      const jitlink::Symbol& target = edge.getTarget();
      const auto offset = static_cast<std::uint32_t>(block.getFixupAddress(edge) - kImageBase);
      const std::uint64_t addend =
          edge.getAddend() + (target.isDefined() ? target.getAddress() - kImageBase : 0);
      std::memcpy(&image_.memory[offset], &addend, sizeof addend);
      image_.pointers.push_back({offset, target.isDefined() ? "" : (*target.getName()).str()});
    }
  }

  KernelImage& image_;
  std::string& failure_;
  ImageMemory memory_;
};

}  // namespace

KernelImage link_image(ByteView object) {
  // JITLink lets go of some names only after it has destroyed the graph, so the pool must last.
  const auto names = std::make_shared<llvm::orc::SymbolStringPool>();
  auto graph =
      jitlink::createLinkGraphFromObject(llvm::MemoryBufferRef(object, kEntrySymbol), names);
  if (!graph) fail(ErrorCode::compile_failed, "{}", llvm::toString(graph.takeError()));
  KernelImage image;
  std::string failure;
  jitlink::link(std::move(*graph), std::make_unique<ImageLinker>(image, failure));
  if (!failure.empty()) fail(ErrorCode::compile_failed, "{}", failure);
  return image;
}

}  // namespace jitkeep::codegen
