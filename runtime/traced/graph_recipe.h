#pragma once

#include <span>
#include <variant>

#include <jitkeep/detail/function.h>

#include "runtime/compilers/kernel_recipe.h"
#include "runtime/traced/traced_call.h"

namespace jitkeep {

/// The kernel of a traced call, for the CPU or a GPU. It borrows all its arguments.
///
/// Static arguments are in the digest only through the graph that they led to.
class GraphRecipe final : public KernelRecipe {
 public:
  GraphRecipe(Backends& backends, const std::string& function, const detail::Call& call,
              const TracedCall& traced);

  Object load(Artifact artifact, const Reserve& reserve) override;

  /// Stops borrowing the call.
  void outlive_call();

  std::string signature() const override;

 protected:
  Compilers::Compiled compile() override;
  void describe(ReadableKey& key) const override;

 private:
  std::vector<std::string> describe_arguments() const;

  std::variant<std::span<const detail::Argument>, std::vector<std::string>> arguments_;
  std::vector<detail::Argument> numbers_;  ///< The static ones.
  const TracedCall& traced_;
};

}  // namespace jitkeep
