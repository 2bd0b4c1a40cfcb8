#include "runtime/cpu/scratch_pool.h"

#include <algorithm>

namespace jitkeep {
namespace {

ByteCount share_of(ByteCount limit) { return std::min(limit / 8, 32_MiB); }

}  // namespace

struct ScratchPool::Block {
  bool kept = false;
  Charge in_share;
  Charge in_tier;
  Mapping pages;
};

ScratchPool::Buffer::Buffer(ScratchPool& pool, ByteCount size)
    : pool_(pool), block_(pool.take(size)) {}

ScratchPool::Buffer::~Buffer() {
  if (!block_->kept || pool_.share_.kept() > pool_.share_.limit()) return;
  for (std::atomic<Block*>& slot : pool_.idle_) {
    block_.reset(slot.exchange(block_.release()));
    if (!block_) return;
  }
}

void* ScratchPool::Buffer::data() const { return block_->pages.data(); }

ScratchPool::ScratchPool(MemoryTier& memory) : memory_(memory), share_(share_of(memory.limit())) {}

void ScratchPool::clear() {
  for (std::atomic<Block*>& slot : idle_) delete slot.exchange(nullptr);
}

void ScratchPool::follow_limit(ByteCount limit) {
  share_.set_limit(share_of(limit));
  if (share_.kept() > share_.limit()) clear();
}

std::unique_ptr<ScratchPool::Block> ScratchPool::take(ByteCount size) {
  if (whole_pages(size) > share_.limit()) return make_block(size);
  for (std::atomic<Block*>& slot : idle_) {
    if (slot.load(std::memory_order_relaxed) == nullptr) continue;
    // One that is too small is dropped, so the blocks grow to what the program needs.
    std::unique_ptr<Block> block(slot.exchange(nullptr));
    if (block && block->pages.size() >= size) return block;
  }
  return make_block(size);
}

std::unique_ptr<ScratchPool::Block> ScratchPool::make_block(ByteCount size) {
  size = whole_pages(size);
  auto block = std::make_unique<Block>();
  block->kept = share_.try_charge(size, block->in_share);
  if (block->kept) block->in_tier = memory_.charge(size);
  block->pages = Mapping(size);
  return block;
}

}  // namespace jitkeep
