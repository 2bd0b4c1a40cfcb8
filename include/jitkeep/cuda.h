// Kernels written in CUDA C++, compiled by NVRTC. docs/cuda.md has the rules.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <jitkeep/detail/kernel_argument.h>
#include <jitkeep/device.h>
#include <jitkeep/export.h>
#include <jitkeep/provenance.h>
#include <jitkeep/runtime.h>

struct CUfunc_st;
struct CUmod_st;

namespace jitkeep {
namespace detail {

class ProgramState;

}  // namespace detail

namespace cuda {

struct JITKEEP_API Source {
  std::string name = "kernel.cu";  ///< For messages and cachectl.
  std::string code = {};
  std::vector<std::string> options = {};  ///< NVRTC's, one word each.
  std::map<std::string, std::string> defines = {};
  std::map<std::string, std::string> headers = {};  ///< Contents by name: the first include path.
  std::vector<std::filesystem::path> include_paths = {};
  std::vector<std::string> name_expressions = {};  ///< Such as "scale<float>", all in one module.
  std::filesystem::path folder = {};               ///< If set, `#include "..."` looks here first.
  std::filesystem::path file = {};                 ///< `__FILE__`, if that is not the name.

  /// Sets the name, the code, the folder and the file.
  static Source from_file(const std::filesystem::path& file);
};

/// Sources that call each other, and what else nvJitLink needs to make one module of them.
struct Link {
  std::vector<Source> sources = {};  ///< Each is compiled with -rdc=true, unless it has -dlto.
  /// Files such as archives, objects, cubins and PTX. cudadevrt is added when the code needs it.
  std::vector<std::filesystem::path> libraries = {};
  std::vector<std::string> options = {};  ///< nvJitLink's, one word each.
};

/// `256`, `{16, 16}`, or CUDA's dim3.
struct Dim3 {
  Dim3() = default;
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  Dim3(X width, Y height = 1, Z depth = 1)
      : x(static_cast<std::int64_t>(width)),
        y(static_cast<std::int64_t>(height)),
        z(static_cast<std::int64_t>(depth)) {}
  template <class Other>
    requires requires(const Other& other) { other.x + other.y + other.z; }
  Dim3(const Other& other) : Dim3(other.x, other.y, other.z) {}

  std::int64_t x = 1;
  std::int64_t y = 1;
  std::int64_t z = 1;
};

struct Launch {
  Dim3 grid = {};  ///< An empty one launches nothing.
  Dim3 block = {};
  std::size_t shared_bytes = 0;  ///< Dynamic shared memory. Above 48 KiB, jitkeep opts in for you.
  Stream stream = current_stream();
  bool cooperative = false;  ///< For a kernel that synchronises its whole grid.
};

/// What NVRTC made of a source.
struct Binary {
  Provenance provenance;
  std::string code;                                  ///< A cubin, or as the options ask.
  std::map<std::string, std::string> lowered_names;  ///< By name expression.
  std::vector<std::string> kernels;                  ///< Their names.
  std::string log;                                   ///< Warnings.
};

/// Keeps a kernel loaded in one context, so that its handles can be given to CUDA. Work that was
/// started under the pin may outlast it. A graph that you build from the handle needs the pin.
class JITKEEP_API PinnedKernel {
 public:
  struct Variable {
    void* address;  ///< On the device.
    std::size_t size;
  };

  CUfunc_st* function() const;  ///< The CUfunction.
  CUmod_st* module() const;     ///< The CUmodule.

  /// A `__device__` or `__constant__` variable. It keeps its value while the Program, one of its
  /// kernels or a pin lives. One in a namespace needs the name expression "&" + name.
  Variable variable(const std::string& name) const;

 private:
  friend class Kernel;
  struct State;
  explicit PinnedKernel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A kernel by name. It holds no code: each use finds that in the cache, for the GPU at hand. Any
/// number of threads may use it at once.
class JITKEEP_API Kernel {
 public:
  /// A contiguous Array on the GPU is passed as its address, and kept until the launch has
  /// finished. Anything else is passed by its bytes. An argument that does not fit its parameter's
  /// type is an Error.
  template <class... Args>
  void launch(const Launch& how, const Args&... args) const {
    launch_with(how, std::array<detail::KernelArgument, sizeof...(Args)>{
                         detail::KernelArgument::of(args)...});
  }

  /// For bindings to other languages.
  void launch_with(const Launch& how, std::span<const detail::KernelArgument> arguments) const;

  /// Loads the kernel into the current context; a thread that has none gets device 0's. If the
  /// stream is being captured, its graph keeps the kernel loaded too.
  PinnedKernel pin(Stream stream = current_stream()) const;

 private:
  friend class Program;
  Kernel(std::shared_ptr<detail::ProgramState> program, std::string name)
      : program_(std::move(program)), name_(std::move(name)) {}

  std::shared_ptr<detail::ProgramState> program_;
  std::string name_;
};

/// A source, compiled when it is first needed for each architecture. It reads each header once.
/// Copies share their state.
class JITKEEP_API Program {
 public:
  /// In the default runtime. Relative paths start from the current directory.
  explicit Program(const Source& source);
  Program(const Runtime& runtime, const Source& source);

  /// Each source is an entry of its own, and so is the linked result. It reads the libraries now.
  static Program link(const Link& link);
  static Program link(const Runtime& runtime, const Link& link);

  /// "saxpy", "ns::saxpy" or "scale<float, 4>". A template that the source's name expressions do
  /// not list is instantiated in a module of its own, by a link's first source.
  Kernel kernel(std::string name) const { return {state_, std::move(name)}; }

  /// Compiles now, unless a tier has it. With an architecture ("sm_90" for a cubin, "compute_90"
  /// for PTX) it needs no GPU. The default is that of the options, or else of the current device.
  Binary compile(std::string_view architecture = {}) const;

  /// Removes its binaries from memory, but for those that are pinned, have variables, or that
  /// another program uses. Their modules are unloaded with the next batch.
  void clear() const;

 private:
  struct Linked {};
  Program(std::shared_ptr<detail::ProgramState> state, Linked /*tag*/) : state_(std::move(state)) {}

  std::shared_ptr<detail::ProgramState> state_;
};

}  // namespace cuda
}  // namespace jitkeep
