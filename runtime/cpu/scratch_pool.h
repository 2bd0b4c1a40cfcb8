#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "cache/listener.h"
#include "cache/memory/memory_tier.h"
#include "support/memory/mapping.h"

namespace jitkeep {

/// Working memory for running kernels. A few blocks are kept between calls, as fresh pages are
/// slow to touch; they are charged to the memory tier, and take an eighth of it at most. What does
/// not fit is mapped for one call. Thread-safe, and takes no lock to lend a block that it has.
class ScratchPool final : public CacheListener {
  struct Block;

 public:
  class Buffer {
   public:
    Buffer(ScratchPool& pool, ByteCount size);
    ~Buffer();

    void* data() const;

   private:
    ScratchPool& pool_;
    std::unique_ptr<Block> block_;
  };

  explicit ScratchPool(MemoryTier& memory);
  ~ScratchPool() override { clear(); }

  void follow_limit(ByteCount limit) override;
  void release_idle() override { clear(); }
  void trim() override { clear(); }

 private:
  void clear();
  std::unique_ptr<Block> take(ByteCount size);
  std::unique_ptr<Block> make_block(ByteCount size);

  MemoryTier& memory_;
  Budget share_;
  std::array<std::atomic<Block*>, 16> idle_{};  ///< Owns them.
};

}  // namespace jitkeep
