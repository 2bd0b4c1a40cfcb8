#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/compilers/kernel_recipe.h"
#include "runtime/cuda/cuda_binary.h"

namespace jitkeep::gpu {

/// What a link takes beside its objects. A program keeps it, so no eviction changes its code.
struct LinkExtras {
  std::vector<worker::LinkInput> libraries;
  std::vector<std::string> options;
};

/// Objects and libraries, linked for one architecture.
///
/// Its key has what the objects were made of, and not their code. So an object that is compiled
/// again leads to the same module, with the same variables.
class LinkRecipe final : public KernelRecipe {
 public:
  struct Part {
    std::string name;
    std::shared_ptr<const CudaBinary> binary;
    Digest content;  ///< TranslationUnit::content_of
  };

  LinkRecipe(Backends& backends, const std::string& name, std::vector<Part> parts,
             const LinkExtras& extras, std::string_view architecture);

  Object load(Artifact artifact, const Reserve& reserve) override;
  std::string signature() const override { return "(" + toolchain().target() + ")"; }

 protected:
  Compilers::Compiled compile() override;
  void describe(ReadableKey& key) const override;

 private:
  KernelParameters parameters_of(const CudaImage::Kernel& kernel) const;

  std::vector<Part> parts_;
  const LinkExtras& extras_;
};

}  // namespace jitkeep::gpu
