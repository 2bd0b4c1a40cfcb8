// The conversation with jitkeep-mlir: one Request at a time, on its standard input.
#pragma once

#include <string>
#include <tuple>
#include <variant>

#include "support/bytes.h"

namespace jitkeep::worker {

struct Failure {
  std::string diagnostics;
  static auto fields(auto& self) { return std::tie(self.diagnostics); }
};

template <class Message>
using Answer = std::variant<typename Message::Reply, Failure>;

struct Compile {
  struct Reply {
    Bytes image;     ///< A sealed KernelImage.
    std::string ir;  ///< The graph, and its MLIR before any lowering.
    static auto fields(auto& self) { return std::tie(self.image, self.ir); }
  };
  Bytes graph;
  std::string target;  ///< The name of a CpuTarget.
  static auto fields(auto& self) { return std::tie(self.graph, self.target); }
};

struct Disassemble {
  using Reply = std::string;
  Bytes image;
  static auto fields(auto& self) { return std::tie(self.image); }
};

using Request = std::variant<Compile, Disassemble>;

inline constexpr const char* kMlirProgram = "jitkeep-mlir";

}  // namespace jitkeep::worker
