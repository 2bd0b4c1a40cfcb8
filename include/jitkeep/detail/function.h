// What the templates of jit.h hand to the library. Not for direct use.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <jitkeep/arguments.h>
#include <jitkeep/array.h>
#include <jitkeep/detail/transforms.h>
#include <jitkeep/error.h>
#include <jitkeep/export.h>
#include <jitkeep/pin.h>
#include <jitkeep/results.h>
#include <jitkeep/tensor.h>
#include <jitkeep/warm_up.h>

namespace jitkeep {

class FunctionState;

namespace detail {

/// One argument of a call, borrowed. A vector is a `list`, followed by its members.
struct Argument {
  enum class Kind : std::uint8_t {
    array,
    boolean,
    signed_integer,
    unsigned_integer,
    real,
    text,
    dims,
    list,
    object  ///< Of another language, as a text that may be shown to anybody.
  };

  bool points_to_bytes() const {
    return kind == Kind::text || kind == Kind::dims || kind == Kind::object;
  }

  Kind kind;
  /// A number's; the bytes of a text or Dims; the size of a list; an array's dynamic axes.
  std::uint64_t bits;
  const void* pointer;  ///< To the Array, or those bytes.
};

template <class T>
concept Text = std::convertible_to<const T&, std::string_view> && !std::is_null_pointer_v<T>;

template <class T>
concept Static = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                 std::is_enum_v<T> || std::same_as<T, Dims> || Text<T>;

template <class T>
Argument to_argument(const T& value) {
  using enum Argument::Kind;
  if constexpr (std::same_as<T, Array>) {
    return {array, 0, &value};
  } else if constexpr (std::same_as<T, DynamicArray>) {
    return {array, value.marks(), &value.array()};
  } else if constexpr (std::same_as<T, Placeholder>) {
    return to_argument(value.marked());
  } else if constexpr (std::is_enum_v<T>) {
    return to_argument(static_cast<std::underlying_type_t<T>>(value));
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

/// For results whose number only the trace tells, or whose memory is the caller's.
struct Delivery {
  Flat<Array> results{};
  std::optional<std::span<const Array>> buffers = std::nullopt;
  const Allocator* allocator = nullptr;
};

struct Destination {
  std::span<Array> results{};  ///< Unless there is a delivery.
  Delivery* delivery = nullptr;
};

/// Data of another language's that lives as long as a signature, and is charged with it.
struct SignatureData {
  std::shared_ptr<const void> value{};
  std::size_t bytes = 0;
};

/// What a binding to another language adds to a call.
class Caller {
 public:
  /// Comes before a miss, and before any kernel but a brief one. It may come more than once.
  virtual void before_waiting() = 0;

  SignatureData data;  ///< The tracer leaves it here, and each later call gets its value back.

 protected:
  ~Caller() = default;
};

struct Call {
  /// Runs the user's function, with an input for each array.
  using Tracer = Tensors (*)(const void* closure, const Tensor* inputs);

  std::span<const Argument> arguments;
  const void* types;  ///< One address for each list of C++ types that the body may be given.
  Tracer tracer;
  const void* closure;
  Destination destination;
  Caller* caller = nullptr;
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
  bool try_call(const Call& call) const;
  WarmUp warm_up(const Call& call) const;
  bool is_ready(const Call& call) const;
  KernelPin pin(const Call& call) const;
  void clear() const;

 private:
  std::shared_ptr<FunctionState> state_;  ///< Shared with its warm-ups.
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
