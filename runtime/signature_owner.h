#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include <jitkeep/pin.h>

#include "cache/tiered_cache.h"

namespace jitkeep {

/// What the runtime keeps for each thing of the user's that has signatures: a jitted function, a
/// source or a Cache. They go when it does.
class SignatureOwner {
 public:
  /// A null engine means the default runtime's, which is not started until it is needed.
  SignatureOwner(std::string name, std::shared_ptr<Engine> engine);
  ~SignatureOwner();

  /// The first word of its signatures. Never reused, so a new owner cannot hit a dead one's.
  std::uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }

  const std::shared_ptr<Engine>& engine() const { return engine_; }

  OwnerIndex& index() {
    is_in_cache_ = true;
    return index_;
  }

  TieredCache& cache() const;

  /// The object that the signature leads to; or if that is new, the one of `make_recipe()`.
  template <class Object>
  std::shared_ptr<const Object> get(const SignatureKey& signature, const auto& make_recipe) {
    Recipe::Object object = cache().find(signature);
    if (!object) {
      auto recipe = make_recipe();
      object = cache().obtain(recipe, index(), signature).object;
    }
    return std::static_pointer_cast<const Object>(std::move(object));
  }

  /// `module` is its loaded form on a GPU, if it has one.
  KernelPin pin(const Digest& key, Recipe::Object object, Recipe::Object module = nullptr) const;
  /// Removes from memory what only it uses.
  void clear();

 protected:
  bool is_in_cache() const { return is_in_cache_; }

 private:
  std::uint64_t id_;
  std::shared_ptr<Engine> engine_;
  std::string name_;
  std::atomic<bool> is_in_cache_ = false;
  OwnerIndex index_;
};

}  // namespace jitkeep
