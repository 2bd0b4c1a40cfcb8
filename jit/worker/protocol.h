// The conversation with a compile worker: one request at a time, on its standard input.
#pragma once

#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "jit/cuda/cuda_image.h"
#include "jit/cuda/headers.h"
#include "jit/cuda/toolkit.h"
#include "support/bytes.h"

namespace jitkeep::worker {

struct Failure {
  std::string diagnostics;
  static auto fields(auto& self) { return std::tie(self.diagnostics); }
};

template <class Message>
using Answer = std::variant<typename Message::Reply, Failure>;

struct Compiled {
  Bytes image;     ///< A sealed record.
  std::string ir;  ///< For `cachectl show`.
  Findings headers{};
  static auto fields(auto& self) { return std::tie(self.image, self.ir, self.headers); }
};

// For jitkeep-mlir. A target is the name of a CpuTarget.

struct CompileGraph {
  using Reply = Compiled;  ///< A KernelImage.
  Bytes graph;
  std::string target;
  static auto fields(auto& self) { return std::tie(self.graph, self.target); }
};

struct CompileMlir {
  using Reply = Compiled;  ///< An MlirImage.
  std::string name;        ///< For diagnostics.
  std::string code;
  std::string target;
  static auto fields(auto& self) { return std::tie(self.name, self.code, self.target); }
};

struct Disassemble {
  using Reply = std::string;
  Bytes image;
  static auto fields(auto& self) { return std::tie(self.image); }
};

// For jitkeep-nvrtc. A target is an architecture, such as sm_80. All give a CudaImage.

/// In the IR of those, this line comes between the CUDA C++ and the PTX.
inline constexpr std::string_view kStartOfPtx = "// ---- PTX ----\n";

struct CompileGraphForGpu {
  using Reply = Compiled;
  Bytes graph;
  std::string target;
  CudaToolkit toolkit;
  static auto fields(auto& self) { return std::tie(self.graph, self.target, self.toolkit); }
};

// Among a source's options, these are the only spellings.
inline constexpr const char* kRelocatable = "-rdc=true";
inline constexpr const char* kLinkTimeOptimization = "-dlto";

struct CudaSource {
  std::string name;  ///< A file name, with no folder.
  std::string code;
  std::vector<std::string> options;  ///< None names an include path or the architecture.
  std::vector<std::string> name_expressions;
  HeaderPlaces headers;
  static auto fields(auto& self) {
    return std::tie(self.name, self.code, self.options, self.name_expressions, self.headers);
  }
};

struct CompileCuda {
  using Reply = Compiled;
  CudaSource source;
  std::string target;
  CudaToolkit toolkit;
  bool is_for_device = false;  ///< Then an architecture that NVRTC does not know is a newer one.
  static auto fields(auto& self) {
    return std::tie(self.source, self.target, self.toolkit, self.is_for_device);
  }
};

struct LinkObject {
  std::string name;
  CudaImage image;
  static auto fields(auto& self) { return std::tie(self.name, self.image); }
};

struct LinkInput {
  std::string name;  ///< For diagnostics.
  Bytes code;
  static auto fields(auto& self) { return std::tie(self.name, self.code); }
};

struct LinkCuda {
  using Reply = Compiled;
  std::vector<LinkObject> objects;  ///< At least one.
  std::vector<LinkInput> libraries;
  std::vector<std::string> options;  ///< nvJitLink's. None names the architecture.
  std::string target;
  CudaToolkit toolkit;
  static auto fields(auto& self) {
    return std::tie(self.objects, self.libraries, self.options, self.target, self.toolkit);
  }
};

using Request =
    std::variant<CompileGraph, Disassemble, CompileMlir, CompileGraphForGpu, CompileCuda, LinkCuda>;

inline constexpr const char* kMlirProgram = "jitkeep-mlir";
inline constexpr const char* kNvrtcProgram = "jitkeep-nvrtc";

}  // namespace jitkeep::worker
