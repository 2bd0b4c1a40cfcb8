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

KernelPin SignatureOwner::pin(const Digest& key, Recipe::Object object) const {
  return KernelPin(
      {engine_, std::make_shared<MemoryTier::Pin>(cache().memory(), key, std::move(object))});
}

void SignatureOwner::clear() {
  if (is_in_cache_) cache().clear(index_, name_);
}

}  // namespace jitkeep
