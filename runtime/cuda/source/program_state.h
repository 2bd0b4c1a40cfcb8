#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/module_lease.h"
#include "runtime/cuda/source/link_recipe.h"
#include "runtime/cuda/source/translation_unit.h"
#include "runtime/signature_owner.h"

namespace jitkeep::detail {

/// What a Program and its kernels share. It keeps what an eviction must not change: the headers and
/// libraries that its code was made of, and the modules that have variables.
class ProgramState : public SignatureOwner {
 public:
  ProgramState(const cuda::Source& source, std::shared_ptr<Engine> engine);
  ProgramState(const cuda::Link& link, std::shared_ptr<Engine> engine);

  /// The only one, or the first.
  const worker::CudaSource& source() const { return units_.front().checked().source; }

  /// The binary that has this kernel, for a device of that architecture.
  std::shared_ptr<const gpu::CudaBinary> binary_for(const std::string& kernel,
                                                    std::string_view architecture);

  /// The context must be entered.
  std::shared_ptr<const gpu::ModuleLease> load(gpu::Context& context,
                                               std::shared_ptr<const gpu::CudaBinary> binary);

  cuda::Binary compile(std::string_view architecture);

 private:
  using Request = gpu::TranslationUnit::Request;

  void add_implied_link_options();
  bool lists(const std::string& name_expression) const;
  std::string_view named_architecture() const;
  gpu::ObtainedBinary link(const Request& request, const SignatureKey* signature = nullptr);

  std::deque<gpu::TranslationUnit> units_;
  gpu::LinkExtras link_extras_;
  /// Else it is one source, which is linked only to be launched, and only if it is relocatable.
  bool is_link_ = false;
  PlainMutex loading_;  ///< Held across slow calls of the driver.
  /// By binary and context.
  std::map<Digest, std::shared_ptr<const gpu::ModuleLease>> leases_ GUARDED_BY(loading_);
};

}  // namespace jitkeep::detail
