#include "runtime/shortcut_owner.h"

#include <utility>

#include "runtime/engine.h"

namespace jitkeep {
namespace {

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

ShortcutOwner::ShortcutOwner(std::string name, std::shared_ptr<Engine> engine)
    : id_(next_id()), engine_(std::move(engine)), name_(std::move(name)) {}

ShortcutOwner::~ShortcutOwner() {
  if (may_have_belongings_) engine_or_default(engine_).memory().forget(belongings_);
}

void ShortcutOwner::clear() {
  if (!may_have_belongings_) return;
  Engine& engine = engine_or_default(engine_);
  engine.memory().clear(belongings_);
  engine.reporter().clear(name_);
  return_free_memory();
}

}  // namespace jitkeep
