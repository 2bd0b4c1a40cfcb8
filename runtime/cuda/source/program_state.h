#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/cuda/cuda_binary.h"
#include "runtime/cuda/module_lease.h"
#include "runtime/cuda/source/header_snapshot.h"
#include "runtime/cuda/source/source.h"
#include "runtime/signature_owner.h"

namespace jitkeep::gpu {
class SourceRecipe;
}

namespace jitkeep::detail {

/// What a Program and its kernels share. It keeps what an eviction must not change: the headers
/// that its code was made of, and the modules that have variables.
class ProgramState : public SignatureOwner {
 public:
  ProgramState(const cuda::Source& source, std::shared_ptr<Engine> engine)
      : SignatureOwner(source.name, std::move(engine)), checked_(source) {}

  const worker::CudaSource& source() const { return checked_.source; }

  /// The binary that has this kernel, for a device of that architecture.
  std::shared_ptr<const gpu::CudaBinary> binary_for(const std::string& kernel,
                                                    std::string_view architecture);

  /// The context must be entered.
  std::shared_ptr<const gpu::ModuleLease> load(gpu::Context& context,
                                               std::shared_ptr<const gpu::CudaBinary> binary);

  cuda::Binary compile(std::string_view architecture);

 private:
  struct Request {
    std::string_view architecture;
    bool is_named;              ///< By the user, and not by a device.
    std::string_view instance;  ///< A name expression to add, if any.
  };

  worker::CudaSource source_for(const Request& request) const;
  gpu::SourceRecipe recipe_for(const Request& request, worker::CudaSource source) const;
  bool keep_headers_of(const gpu::CudaBinary& binary, const Request& request,
                       std::size_t kept_before);

  const gpu::CheckedSource checked_;
  gpu::HeaderSnapshot headers_;
  PlainMutex loading_;  ///< Held across slow calls of the driver.
  /// By binary and context.
  std::map<Digest, std::shared_ptr<const gpu::ModuleLease>> leases_ GUARDED_BY(loading_);
};

}  // namespace jitkeep::detail
