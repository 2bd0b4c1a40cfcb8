// Functions written in MLIR's upstream dialects, run on the CPU. docs/api.md has the rules.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <jitkeep/array.h>
#include <jitkeep/detail/function.h>
#include <jitkeep/export.h>
#include <jitkeep/pin.h>
#include <jitkeep/provenance.h>
#include <jitkeep/results.h>
#include <jitkeep/runtime.h>

namespace jitkeep {

namespace detail {

class MlirState;

struct MlirArgument {
  Argument value;
  bool writable;
};

}  // namespace detail

struct JITKEEP_API MlirSource {
  std::string name = "module.mlir";  ///< For messages and cachectl. It is in no key.
  std::string code = {};

  static MlirSource from_file(const std::filesystem::path& file);
};

/// One public function of an MlirModule. Any number of threads may call it at once.
class JITKEEP_API MlirFunction {
 public:
  /// Takes an Array for a tensor or memref, a Writable for a memref that is written to, and a
  /// number for a number. Gives an Array for each result. Arguments that do not fit the function,
  /// or each other, are an Error.
  template <class... Args>
  std::vector<Array> operator()(const Args&... args) const {
    return call(std::array<detail::MlirArgument, sizeof...(Args)>{to_argument(args)...});
  }

  /// For a number of arguments that is known only at run time.
  std::vector<Array> apply(std::span<const Array> arguments) const;

  /// For bindings to other languages.
  std::vector<Array> call(std::span<const detail::MlirArgument> arguments) const;

 private:
  friend class MlirModule;
  MlirFunction(std::shared_ptr<detail::MlirState> module, std::string name)
      : module_(std::move(module)), name_(std::move(name)) {}

  template <class T>
  static detail::MlirArgument to_argument(const T& argument) {
    if constexpr (std::same_as<T, Writable>) {
      return {detail::to_argument(argument.view()), true};
    } else {
      static_assert(std::same_as<T, Array> || std::is_arithmetic_v<T>,
                    "an argument must be a jitkeep::Array, a jitkeep::Writable or a number");
      return {detail::to_argument(argument), false};
    }
  }

  std::shared_ptr<detail::MlirState> module_;
  std::string name_;
};

/// A module is compiled when it is first needed, once for all its functions and all shapes.
class JITKEEP_API MlirModule {
 public:
  /// In the default runtime.
  explicit MlirModule(MlirSource source);
  MlirModule(const Runtime& runtime, MlirSource source);

  /// With no name: the module's only public function, or else `main`.
  MlirFunction function(std::string name = {}) const { return {state_, std::move(name)}; }

  /// Compiles now, unless a tier has it. A target is a level such as "x86-64-v3"; by default,
  /// JITKEEP_TARGET.
  Provenance compile(std::string_view target = {}) const;

  /// Compiles now, unless a tier has it, and keeps it in memory.
  KernelPin pin() const;

  /// Removes it from memory, unless it is pinned or another module uses the same code.
  void clear() const;

 private:
  std::shared_ptr<detail::MlirState> state_;
};

}  // namespace jitkeep
