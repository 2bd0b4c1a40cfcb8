#pragma once

#include <span>
#include <variant>

#include <jitkeep/detail/function.h>

#include "runtime/compilers/kernel_recipe.h"
#include "runtime/traced/general/general_graph.h"
#include "runtime/traced/traced_call.h"

namespace jitkeep {

/// Of its kernel for the CPU.
Duration likely_compile_time(const Graph& graph);

/// The kernel of a traced call, for the CPU or a GPU. It borrows all its arguments.
///
/// Static arguments are in the digest only through the graph that they led to.
class GraphRecipe final : public KernelRecipe {
 public:
  GraphRecipe(Backends& backends, const std::string& function, const detail::Call& call,
              const TracedCall& traced);
  /// Of a general kernel that serves the same call. Its request is the outline, and the pattern is
  /// part of its variant, so a process can ask a tier which patterns there are.
  GraphRecipe(const GraphRecipe& own, const GeneralGraph& general);

  /// For a general one: the stored patterns that match, narrowest first.
  std::vector<Pattern> patterns_in(Tier& tier, const Outline& outline) const;
  std::vector<EntryId> other_ids_in(Tier& tier) override;

  Object load(Artifact artifact, const Reserve& reserve) override;

  /// Stops borrowing the call.
  void outlive_call();

  std::string signature() const override;

 protected:
  Compilers::Compiled compile() override;
  void describe(ReadableKey& key) const override;

 private:
  /// A leaf of the arguments, whatever vectors and tuples it is in.
  struct Leaf {
    std::string text;
    bool is_array;
  };

  const Bytes& encoded_graph() const {
    return general_ != nullptr ? general_->encoded() : traced_.encoded_graph;
  }
  std::vector<Leaf> leaves() const;
  std::vector<std::string> describe_arguments() const;
  Field pattern_field() const;

  std::variant<std::span<const detail::Argument>, std::vector<Leaf>> arguments_;
  std::vector<detail::Argument> numbers_;  ///< The static ones.
  const TracedCall& traced_;
  const GeneralGraph* general_ = nullptr;
};

}  // namespace jitkeep
