#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/compilers/kernel_recipe.h"
#include "runtime/cuda/cuda_binary.h"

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
  /// A device's architecture may be newer than NVRTC; one that the user named may not.
  SourceRecipe(Engine& engine, const std::string& name, worker::CudaSource source,
               std::string_view architecture, bool is_for_device);

  std::size_t kept_headers() const { return source_.headers.kept.size(); }

  /// Whether the binary was made of the headers that this recipe finds.
  bool leads_to(const CudaBinary& binary);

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
  std::vector<KernelParameters> parameters_in(const CudaImage& image) const;

  Engine& engine_;
  worker::CudaSource source_;
  bool is_for_device_;
  HeaderScan scan_;
  std::map<EntryId, Findings> findings_of_;  ///< For each entry that it has asked for or made.
  Findings likeliest_;                       ///< For `key`: the real ones once it is loaded.
};

}  // namespace jitkeep::gpu
