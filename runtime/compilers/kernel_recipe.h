#pragma once

#include "jit/toolchain.h"
#include "runtime/compilers/compilers.h"
#include "runtime/supply/recipe.h"

namespace jitkeep {

/// A recipe that a compile worker follows.
class KernelRecipe : public Recipe {
 public:
  /// The toolchain is one of `compilers`.
  KernelRecipe(const std::string& function, const Digest& request, Compilers& compilers,
               const Toolchain& toolchain)
      : Recipe(function, {.request = request, .variant = toolchain.variant()}),
        compilers_(compilers),
        toolchain_(toolchain) {}

  DiskTier::Maker maker() const final { return DiskTier::Maker::compiler; }

  /// Only where the compiler is not installed: those of other compilers that the machine can run.
  std::vector<EntryId> other_entries(Tier& tier) override;

  Built build() final;
  std::optional<Stored> take_stored_form() final;

 protected:
  Compilers& compilers() const { return compilers_; }
  const Toolchain& toolchain() const { return toolchain_; }
  /// The fastest come first.
  std::vector<ReadableKey> runnable_variants(Tier& tier) const;
  std::vector<Field> variant_fields() const override { return toolchain_.fields(); }

  virtual Compilers::Compiled compile() = 0;
  virtual Loaded load_compiled(const worker::Compiled& compiled);

 private:
  Compilers& compilers_;
  const Toolchain& toolchain_;
  Stored stored_;
};

}  // namespace jitkeep
