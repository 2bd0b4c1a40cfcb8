#include "runtime/signature_owner.h"

#include <utility>

#include "runtime/engine.h"

namespace jitkeep {
namespace {

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

SignatureOwner::SignatureOwner(std::string name, std::shared_ptr<Engine> engine)
    : id_(next_id()), engine_(std::move(engine)), name_(std::move(name)) {}

SignatureOwner::~SignatureOwner() {
  if (is_in_cache_) cache().memory().forget(index_);
}

TieredCache& SignatureOwner::cache() const { return engine_or_default(engine_).cache; }

KernelPin SignatureOwner::pin(const Digest& key, Recipe::Object object,
                              Recipe::Object module) const {
  struct Held {
    Held(MemoryTier& memory, const Digest& entry, Recipe::Object pinned, Recipe::Object loaded)
        : pin(memory, entry, std::move(pinned)), module(std::move(loaded)) {}

    MemoryTier::Pin pin;
    Recipe::Object module;
  };
  return KernelPin({engine_, std::make_shared<Held>(cache().memory(), key, std::move(object),
                                                    std::move(module))});
}

void SignatureOwner::clear() {
  if (is_in_cache_) cache().clear(index_, name_);
}

}  // namespace jitkeep
