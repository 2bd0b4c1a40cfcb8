#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/compilers/kernel_recipe.h"
#include "runtime/cuda/cuda_binary.h"

namespace jitkeep::gpu {

/// A user's CUDA C++, for one architecture.
///
/// Its headers are part of the variant, and only compiling tells which they are. So it repeats the
/// lookups of each earlier compile of the request, and asks for the variant that their outcome
/// gives. A source that looked for no header has the plain `id()`.
class SourceRecipe final : public KernelRecipe {
 public:
  /// A device's architecture may be newer than NVRTC; one that the user named may not.
  SourceRecipe(Backends& backends, const std::string& name, worker::CudaSource source,
               std::string_view architecture, bool is_for_device);

  std::size_t kept_headers() const { return source_.headers.kept.size(); }

  /// Whether the binary was made of the headers that this recipe finds.
  bool leads_to(const CudaBinary& binary);

  /// Of the request, and of what it finds outside the toolkit with the binary's lookups.
  Digest content_of(const CudaBinary& binary);

  Object load(Artifact artifact, const Reserve& reserve) override;
  std::vector<EntryId> other_ids_in_memory() override;
  std::vector<EntryId> other_ids_in(Tier& tier) override;

  std::string signature() const override;

 protected:
  Compilers::Compiled compile() override;
  EntryId id_of(const worker::Compiled& compiled) override;
  void describe(ReadableKey& key) const override;

 private:
  EntryId id_with(const Findings& findings) const;
  std::vector<KernelParameters> parameters_in(const CudaImage& image) const;

  worker::CudaSource source_;
  bool is_for_device_;
  HeaderScan scan_;
  std::map<EntryId, Findings> findings_of_;  ///< For each entry that it has asked for or made.
  Findings likeliest_;                       ///< For `key`: the real ones once it is loaded.
};

}  // namespace jitkeep::gpu
