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
  if (is_in_cache_) engine_or_default(engine_).memory().forget(index_);
}

void SignatureOwner::clear() {
  if (!is_in_cache_) return;
  Engine& engine = engine_or_default(engine_);
  engine.memory().clear(index_);
  engine.reporter().clear(name_);
  return_free_memory();
}

}  // namespace jitkeep
