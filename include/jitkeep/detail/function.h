// What the templates of jit.h hand to the library. Not for direct use.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include <jitkeep/array.h>
#include <jitkeep/error.h>
#include <jitkeep/export.h>
#include <jitkeep/pin.h>
#include <jitkeep/tensor.h>

namespace jitkeep {

class FunctionState;

namespace detail {

/// One argument of a call, borrowed.
struct Argument {
  enum class Kind : std::uint8_t {
    array,
    boolean,
    signed_integer,
    unsigned_integer,
    real,
    text,
    dims
  };

  bool points_to_bytes() const { return kind == Kind::text || kind == Kind::dims; }

  Kind kind;
  std::uint64_t bits;   ///< A number's, or the length in bytes of a text or Dims.
  const void* pointer;  ///< To the Array, or those bytes.
};

template <class T>
concept Text = std::convertible_to<const T&, std::string_view> && !std::is_null_pointer_v<T>;

template <class T>
concept Static = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                 std::is_enum_v<T> || std::same_as<T, Dims> || Text<T>;

template <class T>
Argument describe(const T& value) {
  using enum Argument::Kind;
  if constexpr (std::same_as<T, Array>) {
    return {array, 0, &value};
  } else if constexpr (std::is_enum_v<T>) {
    return describe(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::same_as<T, bool>) {
    return {boolean, value, nullptr};
  } else if constexpr (std::integral<T>) {
    return {std::signed_integral<T> ? signed_integer : unsigned_integer,
            static_cast<std::uint64_t>(+value), nullptr};
  } else if constexpr (std::floating_point<T>) {
    return {real, std::bit_cast<std::uint64_t>(static_cast<double>(value)), nullptr};
  } else if constexpr (std::same_as<T, Dims>) {
    return {dims, value.size() * sizeof(std::int64_t), value.begin()};
  } else {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) throw Error(ErrorCode::invalid_argument, "a string argument is null");
    }
    const std::string_view characters = value;
    return {text, characters.size(), characters.data()};
  }
}

struct Call {
  /// Runs the user's function. `inputs` has a place for every argument, static or not.
  using Tracer = void (*)(const void* closure, std::span<Tensor> inputs, std::span<Tensor> outputs);

  std::span<const Argument> arguments;
  std::span<Array> results;
  Tracer tracer;  ///< One for each list of C++ argument types, so part of the signature.
  const void* closure;
};

/// The part of a jitted function that does not depend on its type.
class JITKEEP_API Function {
 public:
  /// A null engine means the default runtime's, which is not started until the first call.
  Function(std::string name, std::shared_ptr<Engine> engine);
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  ~Function();

  const std::string& name() const;
  void call(const Call& call) const;
  KernelPin pin(const Call& call) const;
  void clear() const;

 private:
  std::unique_ptr<FunctionState> state_;
};

/// While it lives, errors of the running trace name this inner function too.
class JITKEEP_API InlinedCall {
 public:
  explicit InlinedCall(const std::string& function);
  InlinedCall(const InlinedCall&) = delete;
  InlinedCall& operator=(const InlinedCall&) = delete;
  ~InlinedCall();

 private:
  Trace* trace_;
};

}  // namespace detail
}  // namespace jitkeep
