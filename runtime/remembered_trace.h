#pragma once

#include <fmt/core.h>

#include <optional>
#include <span>
#include <string>

#include "runtime/capture_keeper.h"
#include "runtime/signature.h"

namespace jitkeep {

/// For JITKEEP_VERIFY: what a signature remembers of its trace, to compare with a later one.
class RememberedTrace {
 public:
  explicit RememberedTrace(const Signature& signature)
      : kernel_(signature.entry()), captures_(signature.captures()) {}

  const Digest& kernel() const { return kernel_; }  ///< Its key in the memory tier.

  /// The first that differs, in words. They must be of a trace with the same kernel.
  std::optional<std::string> changed_capture(std::span<const Array> captures) const {
    for (std::size_t i = 0; i < captures.size(); ++i) {
      if (same_content(captures[i], captures_[i]->array())) continue;
      const detail::ArrayData& data = detail::ArrayData::of(captures[i]);
      return fmt::format("capture {}, of {}, {}", i, to_string(data.type()),
                         data.device() ? "is another array on the GPU" : "has other elements");
    }
    return std::nullopt;
  }

 private:
  Digest kernel_;
  Captures captures_;
};

}  // namespace jitkeep
