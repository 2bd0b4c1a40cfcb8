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
  GraphRecipe(Engine& engine, const std::string& function, const detail::Call& call,
              const TracedCall& traced);

  Loaded load(const Artifact& artifact) override;

  FrontEnd front_end() const override { return front_end_; }

  /// Stops borrowing the call.
  void outlive_call();

  std::string signature() const override;

 protected:
  Compilers::Compiled compile() override;
  std::vector<Field> request_fields() const override;

 private:
  std::vector<std::string> describe_arguments() const;

  Engine& engine_;
  std::variant<std::span<const detail::Argument>, std::vector<std::string>> arguments_;
  std::vector<detail::Argument> numbers_;  ///< The static ones.
  const TracedCall& traced_;
  FrontEnd front_end_;
};

}  // namespace jitkeep
