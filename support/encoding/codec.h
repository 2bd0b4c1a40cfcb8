// The one binary encoding of messages, keys and stored records; docs/formats.md has its grammar.
//
// A struct takes part by listing its members once, for both directions:
//
//   static auto fields(auto& self) { return std::tie(self.name, self.size); }
#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "support/bytes.h"
#include "support/fail.h"

namespace jitkeep {

template <class T>
concept HasFields = requires(T& value) { T::fields(value); };

template <class T>
concept Sequence = !std::same_as<T, Bytes> &&
                   requires(T& list) { list.push_back(std::declval<typename T::value_type>()); };

class Encoder {
 public:
  Encoder() { out_.reserve(256); }  // Most messages and graphs fit.

  Bytes take() { return std::move(out_); }

  void put(std::unsigned_integral auto number) {
    std::uint64_t rest = number;
    for (; rest >= 0x80; rest >>= 7U) out_.push_back(static_cast<char>(rest | 0x80U));
    out_.push_back(static_cast<char>(rest));
  }
  void put(std::signed_integral auto number) {
    const auto doubled = static_cast<std::uint64_t>(number) << 1U;
    put(number < 0 ? ~doubled : doubled);
  }
  template <class T>
    requires std::is_enum_v<T>
  void put(T value) {
    put(static_cast<std::underlying_type_t<T>>(value));
  }
  template <class Rep, class Period>
  void put(std::chrono::duration<Rep, Period> duration) {
    put(duration.count());
  }
  void put(ByteView bytes) {
    put(bytes.size());
    out_.append(bytes);
  }
  template <std::size_t N>
  void put(const std::array<char, N>& bytes) {
    out_.append(bytes.data(), N);
  }
  void put(const Sequence auto& list) {
    put(list.size());
    for (const auto& item : list) put(item);
  }
  template <class T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
  template <class... Ts>
  void put(const std::variant<Ts...>& choice) {
    put(choice.index());
    std::visit([this](const auto& chosen) { this->put(chosen); }, choice);
  }
  template <HasFields T>
  void put(const T& record) {
    std::apply([this](const auto&... field) { (this->put(field), ...); }, T::fields(record));
  }
  template <class T>
    requires std::is_empty_v<T>
  void put(const T& /*nothing*/) {}

 private:
  Bytes out_;
};

/// Throws ErrorCode::corrupt_data on malformed input. Enumerators are not range-checked.
class Decoder {
 public:
  explicit Decoder(ByteView in) : in_(in) {}

  void expect_end() const { require(in_.empty()); }

  template <std::unsigned_integral T>
  void get(T& number) {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1)[0]);
      require(shift < 63 || byte <= 1);
      require(shift == 0 || byte != 0);  // Padding would give one number two encodings.
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    require(value <= std::uint64_t{std::numeric_limits<T>::max()});
    number = static_cast<T>(value);
  }
  template <std::signed_integral T>
  void get(T& number) {
    const auto folded = read<std::uint64_t>();
    const auto value =
        static_cast<std::int64_t>((folded & 1U) != 0 ? ~(folded >> 1U) : folded >> 1U);
    require(std::in_range<T>(value));
    number = static_cast<T>(value);
  }
  template <class T>
    requires std::is_enum_v<T>
  void get(T& value) {
    value = static_cast<T>(read<std::underlying_type_t<T>>());
  }
  template <class Rep, class Period>
  void get(std::chrono::duration<Rep, Period>& duration) {
    duration = std::chrono::duration<Rep, Period>(read<Rep>());
  }
  void get(Bytes& bytes) { bytes = take(read<std::size_t>()); }
  template <std::size_t N>
  void get(std::array<char, N>& bytes) {
    take(N).copy(bytes.data(), N);
  }
  template <Sequence T>
  void get(T& list) {
    const auto count = read<std::size_t>();
    require(count <= in_.size());
    list = T();
    try {
      for (std::size_t i = 0; i < count; ++i) list.push_back(read<typename T::value_type>());
    } catch (const Error&) {
      require(false);  // A list of bounded length, such as Dims, throws an error of its own.
    }
  }
  template <class T>
  void get(std::optional<T>& maybe) {
    maybe.reset();
    if (read<bool>()) maybe = read<T>();
  }
  template <class... Ts>
  void get(std::variant<Ts...>& choice) {
    const auto index = read<std::size_t>();
    require(index < sizeof...(Ts));
    std::size_t candidate = 0;
    ((candidate++ == index ? get(choice.template emplace<Ts>()) : void()), ...);
  }
  template <HasFields T>
  void get(T& record) {
    require(++depth_ <= kDeepest);
    std::apply([this](auto&... field) { (this->get(field), ...); }, T::fields(record));
    --depth_;
  }
  template <class T>
    requires std::is_empty_v<T>
  void get(T& /*nothing*/) {}

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

 private:
  /// Some records are recursive, and must not exhaust the stack.
  static constexpr unsigned kDeepest = 512;

  static void require(bool condition) {
    if (!condition) throw Error(ErrorCode::corrupt_data, "malformed data");
  }
  ByteView take(std::size_t count) {
    require(count <= in_.size());
    const ByteView taken = in_.substr(0, count);
    in_.remove_prefix(count);
    return taken;
  }

  ByteView in_;
  unsigned depth_ = 0;
};

template <class... Ts>
Bytes encode(const Ts&... values) {
  Encoder encoder;
  (encoder.put(values), ...);
  return encoder.take();
}

template <class T>
T decode(ByteView bytes) {
  Decoder decoder(bytes);
  T value = decoder.read<T>();
  decoder.expect_end();
  return value;
}

}  // namespace jitkeep
