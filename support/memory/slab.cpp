#include "support/memory/slab.h"

#include <malloc.h>

#include <array>
#include <cstdint>
#include <memory>

#include "support/intrusive_list.h"
#include "support/memory/mapping.h"
#include "support/process/fork_safety.h"

namespace jitkeep {
namespace {

constexpr std::size_t kStep = 16;
#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kLargest = 0;  // So that it can watch every record.
#else
constexpr std::size_t kLargest = 512;
#endif
constexpr ByteCount kChunkSize = 16_MiB;

struct WithRoom;

/// The head of a page. Its blocks follow.
class alignas(kStep) Slab : public ListHook<WithRoom> {
 public:
  explicit Slab(std::size_t block_size) {
    for (std::size_t offset = sizeof(Slab); offset + block_size <= page_size();
         offset += block_size) {
      push(reinterpret_cast<char*>(this) + offset);
    }
  }

  static Slab& of(void* block) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(block) & (page_size() - 1);
    return *reinterpret_cast<Slab*>(static_cast<char*>(block) - offset);
  }

  bool full() const { return free_ == nullptr; }
  bool empty() const { return used_ == 0; }

  void* take() {
    ++used_;
    return std::exchange(free_, free_->next);
  }

  void give_back(void* block) {
    --used_;
    push(block);
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  void push(void* block) {
    free_ = std::construct_at(static_cast<FreeBlock*>(block), FreeBlock{free_});
  }

  FreeBlock* free_ = nullptr;
  std::size_t used_ = 0;
};

class Slabs {
 public:
  static Slabs& instance() {
    static constinit NoDestructor<Slabs> slabs;
    return slabs.get();
  }

  void* allocate(std::size_t size) {
    const MutexLock lock(mutex_);
    SizeClass& sized = class_of(size);
    if (sized.with_room.empty()) {
      Slab* const spare = std::exchange(sized.spare, nullptr);
      sized.with_room.push_back(
          spare != nullptr ? *spare : *std::construct_at(take_page(), round_up(size, kStep)));
    }
    Slab& slab = sized.with_room.front();
    void* const block = slab.take();
    if (slab.full()) List::remove(slab);
    return block;
  }

  void free(void* block, std::size_t size) {
    const MutexLock lock(mutex_);
    SizeClass& sized = class_of(size);
    Slab& slab = Slab::of(block);
    if (slab.full()) sized.with_room.push_back(slab);
    slab.give_back(block);
    if (!slab.empty()) return;
    List::remove(slab);
    release(std::exchange(sized.spare, &slab));
  }

  void trim() {
    const MutexLock lock(mutex_);
    for (SizeClass& sized : classes_) release(std::exchange(sized.spare, nullptr));
  }

 private:
  using List = IntrusiveList<Slab, WithRoom>;

  struct SizeClass {
    List with_room;
    Slab* spare = nullptr;
  };

  SizeClass& class_of(std::size_t size) REQUIRES(mutex_) { return classes_.at((size - 1) / kStep); }

  Slab* take_page() REQUIRES(mutex_) {
    if (!released_.empty()) {
      Slab* const page = released_.back();
      released_.pop_back();
      return page;
    }
    const std::size_t pages_in_chunk = kChunkSize.value / page_size();
    if (pages_made_ == chunks_.size() * pages_in_chunk) {
      released_.reserve(pages_made_ + pages_in_chunk);  // So that freeing never allocates.
      chunks_.emplace_back(kChunkSize);
    }
    return reinterpret_cast<Slab*>(chunks_.back().data() +
                                   pages_made_++ % pages_in_chunk * page_size());
  }

  void release(Slab* slab) REQUIRES(mutex_) {
    if (slab == nullptr) return;
    discard_pages(slab, {page_size()});
    released_.push_back(slab);
  }

  Mutex mutex_;
  std::array<SizeClass, kLargest / kStep> classes_ GUARDED_BY(mutex_){};
  std::vector<Mapping> chunks_ GUARDED_BY(mutex_);
  std::size_t pages_made_ GUARDED_BY(mutex_) = 0;
  std::vector<Slab*> released_ GUARDED_BY(mutex_);
};

bool fits_a_slab(std::size_t size) { return size > 0 && size <= kLargest; }

}  // namespace

void* slab_allocate(std::size_t size) {
  return fits_a_slab(size) ? Slabs::instance().allocate(size) : ::operator new(size);
}

void slab_free(void* block, std::size_t size) noexcept {
  if (fits_a_slab(size)) {
    Slabs::instance().free(block, size);
  } else {
    ::operator delete(block);
  }
}

void return_free_memory() {
  Slabs::instance().trim();
  malloc_trim(0);
}

}  // namespace jitkeep
