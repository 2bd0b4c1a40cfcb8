#pragma once

#include <string>
#include <vector>

#include <jitkeep/detail/function.h>

#include "cache/key.h"
#include "jit/graph/graph.h"

namespace jitkeep {

/// The first level of a key: what to compute. It borrows all its arguments.
///
/// Static arguments are in the digest only through the graph that they led to.
class KernelRequest {
 public:
  KernelRequest(const std::string& function, const detail::Call& call, const Graph& graph,
                const std::string& salt);

  const Digest& digest() const { return digest_; }
  const Bytes& encoded_graph() const { return encoded_; }
  const std::string& function() const { return function_; }

  // In words. These take time, so a hit never asks for them.
  std::string signature() const;  ///< "(f32[32, 16], 3)"
  std::string title() const;      ///< "layer(f32[32, 16], 3)", safe for a terminal
  std::vector<Field> fields() const;

 private:
  const std::string& function_;
  const detail::Call& call_;
  const Graph& graph_;
  const std::string& salt_;
  Bytes encoded_;
  Digest digest_;
};

}  // namespace jitkeep
