#pragma once

#include "cache/recipe.h"
#include "runtime/compilers/backends.h"

namespace jitkeep {

/// A recipe that a compile worker follows.
class KernelRecipe : public Recipe {
 public:
  /// The toolchain is one of the back ends'. `other_inputs` is for a variant that depends on more
  /// than that, such as other parts of the toolkit.
  KernelRecipe(const std::string& function, KeyEncoder request, Backends& backends,
               const Toolchain& toolchain, const std::optional<Digest>& other_inputs = {})
      : Recipe(function, std::move(request), backends.settings.salt(),
               other_inputs ? combined(toolchain.variant(), *other_inputs) : toolchain.variant()),
        backends_(backends),
        toolchain_(toolchain) {}

  Built build(const Reserve& reserve) final;
  std::optional<Serialized> serialize() final;
  /// Only where the compiler is not installed: those of other compilers that the machine can run.
  std::vector<EntryId> other_ids_in(Tier& tier) override;

  const Toolchain& toolchain() const { return toolchain_; }

 protected:
  Backends& backends() const { return backends_; }
  Compilers& compilers() const { return backends_.compilers; }
  /// The fastest come first.
  std::vector<ReadableKey> runnable_variants(Tier& tier) const;

  virtual Compilers::Compiled compile() = 0;
  /// Of the entry that a compile has made.
  virtual EntryId id_of(const worker::Compiled& /*compiled*/) { return id(); }

 private:
  Backends& backends_;
  const Toolchain& toolchain_;
  Serialized serialized_;
};

}  // namespace jitkeep
