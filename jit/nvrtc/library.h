#pragma once

#include <string>
#include <vector>

#include "jit/cuda/cuda_image.h"
#include "jit/cuda/toolkit.h"

namespace jitkeep::nvrtc {

/// NVRTC, loaded at run time. It stays loaded.
class Library {
 public:
  struct Output {
    std::string ptx;
    Bytes code;  ///< A cubin; or as the options ask, PTX, LTO IR or OptiX IR.
    std::vector<CudaImage::LoweredName> lowered_names;
    std::string log;
  };

  explicit Library(const CudaToolkit& toolkit);

  /// 12090 for 12.9.
  int version() const;

  /// 80 for sm_80, and so on, in rising order.
  std::vector<int> architectures() const;

  /// Throws ErrorCode::compile_failed with NVRTC's log.
  Output compile(const std::string& name, const std::string& code,
                 const std::vector<std::string>& options,
                 const std::vector<std::string>& name_expressions) const;

 private:
  struct Program;

  /// Every function of NVRTC takes numbers and pointers, and gives a status.
  template <class... Args>
  int try_call(const char* function, Args... args) const;
  template <class... Args>
  void call(const char* function, Args... args) const;
  void* find(const char* function) const;
  Bytes fetch(Program* program, const std::string& getter) const;

  void* handle_;
};

}  // namespace jitkeep::nvrtc
