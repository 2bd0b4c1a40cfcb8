#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "cache/tiered_cache.h"
#include "runtime/cuda/source/header_snapshot.h"
#include "runtime/cuda/source/source.h"
#include "runtime/cuda/source/source_recipe.h"

namespace jitkeep::gpu {

struct ObtainedBinary {
  std::shared_ptr<const CudaBinary> binary;
  Digest request;
  Origin origin;
};

/// Follows the recipe, unless a tier has its binary. A signature, if there is one, then leads to
/// it.
ObtainedBinary obtain_binary(TieredCache& cache, Recipe& recipe, OwnerIndex& owner,
                             const SignatureKey* signature);

/// One source of a program, with the headers that its code was first made of. Thread-safe.
class TranslationUnit {
 public:
  struct Request {
    std::string_view architecture;
    bool is_named = false;        ///< By the user, and not by a device.
    std::string_view instance{};  ///< A name expression to add, if any.
  };

  TranslationUnit(const cuda::Source& source, bool is_linked)
      : name_(source.name), checked_(source, is_linked) {}

  const std::string& name() const { return name_; }
  const CheckedSource& checked() const { return checked_; }

  /// As `obtain_binary`, with the headers that it has kept.
  ObtainedBinary obtain(Engine& engine, OwnerIndex& owner, const Request& request,
                        const SignatureKey* signature = nullptr);

  /// Of the code, options and own headers that the binary was made of. Any machine gets the same.
  Digest content_of(const CudaBinary& binary, Engine& engine, const Request& request) const;

 private:
  SourceRecipe recipe_for(Engine& engine, const Request& request) const;

  const std::string name_;
  const CheckedSource checked_;
  HeaderSnapshot headers_;
};

}  // namespace jitkeep::gpu
