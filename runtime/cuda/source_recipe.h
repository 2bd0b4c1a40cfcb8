#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/supply/kernel_recipe.h"

namespace jitkeep {
class Engine;
}

namespace jitkeep::gpu {

/// A user's CUDA C++, for one architecture.
///
/// Its headers are part of the variant, and only compiling tells which they are. So it repeats the
/// lookups of each earlier compile of the request, and asks for the variant that their outcome
/// gives. A source that looked for no header has the plain `id()`.
class SourceRecipe final : public KernelRecipe {
 public:
  SourceRecipe(Engine& engine, const std::string& name, worker::CudaSource source,
               std::string_view architecture);

  Digest flight() const override;
  std::vector<Digest> memory_keys() override;
  std::vector<EntryId> other_entries(Tier& tier) override;
  Loaded load(const Artifact& artifact) override;
  ReadableKey key() const override;

  std::string signature() const override;

 protected:
  Compilers::Compiled compile() override;
  Loaded load_compiled(const worker::Compiled& compiled) override;
  std::vector<Field> request_fields() const override;

 private:
  EntryId id_with(const Findings& findings) const;

  Engine& engine_;
  worker::CudaSource source_;
  HeaderScan scan_;
  std::map<EntryId, Findings> findings_of_;  ///< For each entry that it has asked for or made.
  Findings likeliest_;                       ///< For `key`: the real ones once it is loaded.
};

}  // namespace jitkeep::gpu
