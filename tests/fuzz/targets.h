#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace jitkeep::fuzz {

/// A family of decoders. The first byte of an input picks one of them.
struct Target {
  struct Decoder {
    /// Throws an Error to refuse its input. Anything else that it throws is a finding.
    void (*read)(ByteView input);
    std::vector<Bytes> examples;  ///< Inputs that it accepts.
  };

  std::string_view name;
  std::vector<Decoder> decoders;

  bool accepts(ByteView input) const;
  std::vector<Bytes> seeds() const;
};

std::span<const Target> targets();

}  // namespace jitkeep::fuzz
