#include "jit/runner_utilities.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <string>

#include <jitkeep/half.h>

#include "jit/unranked_memref.h"

namespace jitkeep {
namespace {

// Not the classes of half.h, as generated code passes these as integers.
enum class Half : std::uint16_t {};
enum class BrainHalf : std::uint16_t {};

std::string text_of(std::integral auto number) { return fmt::to_string(number); }
std::string text_of(std::floating_point auto number) { return fmt::format("{:g}", number); }

std::string text_of(Half number) { return text_of(float{std::bit_cast<Float16>(number)}); }
std::string text_of(BrainHalf number) { return text_of(float{std::bit_cast<BFloat16>(number)}); }

template <class T>
std::string text_of(std::complex<T> number) {
  return fmt::format("({},{})", text_of(number.real()), text_of(number.imag()));
}

/// Each line goes out at once, so it keeps its place among those of a program in Python.
void print_text(std::string_view text) noexcept {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (text.ends_with('\n')) std::fflush(stdout);
}

template <class T>
void print_number(T number) noexcept {
  print_text(text_of(number));
}

std::string heading_of(const UnrankedMemref& array) {
  return fmt::format("base@ = {:#x} rank = {} offset = {} sizes = [{}] strides = [{}]",
                     array.descriptor[1], array.rank, array.offset(),
                     fmt::join(array.lengths(), ", "), fmt::join(array.strides(), ", "));
}

template <class T>
void print_axis(const UnrankedMemref& array, std::int64_t axis, const T* first) {
  if (axis == array.rank) {
    print_number(*first);
    return;
  }
  const std::string separator =
      (axis + 1 < array.rank ? ", \n" : ", ") + std::string(axis + 1, ' ');
  print_text("[");
  for (std::int64_t i = 0; i < array.lengths()[axis]; ++i) {
    if (i > 0) print_text(separator);
    print_axis(array, axis + 1, first + i * array.strides()[axis]);
  }
  print_text("]");
}

template <class T>
void print_array(std::string_view kind, const UnrankedMemref& array) noexcept {
  print_text(fmt::format("{} {} data = \n{}", kind, heading_of(array), array.rank == 0 ? "[" : ""));
  print_axis(array, 0, array.base<const T>() + array.offset());
  print_text(array.rank == 0 ? "]\n" : "\n");
}

template <class T>
bool agree(T got, T wanted) {
  if constexpr (std::floating_point<T>) {
    const T tolerance = std::same_as<T, float> ? T(1e-6) : T(1e-12);
    return std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * std::abs(wanted);
  }
  return got == wanted;
}

/// The number of elements that differ, or -1 if the shapes do.
template <class T>
std::int64_t count_differences(const UnrankedMemref* actual, const UnrankedMemref* expected) {
  std::int64_t count = 0;
  const auto compare = [&](std::int64_t in_actual, std::int64_t in_expected) {
    count += agree(actual->base<T>()[in_actual], expected->base<T>()[in_expected]) ? 0 : 1;
  };
  return for_each_pair(*actual, *expected, compare) ? count : -1;
}

template <class Function>
void* address_of(Function function) {
  return reinterpret_cast<void*>(+function);
}

template <class T, std::int64_t Rank>
void print_ranked(const std::int64_t* descriptor) {
  print_array<T>("Memref", {Rank, descriptor});
}

template <class T>
void* array_verifier(bool has_c_interface) {
  if (has_c_interface) return address_of(count_differences<T>);
  return address_of([](std::int64_t rank, const std::int64_t* actual, std::int64_t expected_rank,
                       const std::int64_t* expected) {
    const UnrankedMemref one{rank, actual};
    const UnrankedMemref other{expected_rank, expected};
    return count_differences<T>(&one, &other);
  });
}

/// `form` is its name without the element type.
template <class T>
void* array_utility(std::string_view form, bool has_c_interface) {
  if (form == "verifyMemRef" && !std::is_enum_v<T>) return array_verifier<T>(has_c_interface);
  constexpr std::string_view kPrinters = "printMemref";
  if (!form.starts_with(kPrinters)) return nullptr;
  form.remove_prefix(kPrinters.size());
  if (!has_c_interface) {
    if (!form.empty()) return nullptr;
    return address_of([](std::int64_t rank, const std::int64_t* descriptor) {
      print_array<T>("Unranked Memref", {rank, descriptor});
    });
  }
  if (form.empty())
    return address_of(
        [](const UnrankedMemref* array) { print_array<T>("Unranked Memref", *array); });
  if (form == "Shape") {
    return address_of([](const UnrankedMemref* array) {
      print_text("Unranked Memref " + heading_of(*array) + "\n");
    });
  }
  constexpr std::array kByRank{print_ranked<T, 0>, print_ranked<T, 1>, print_ranked<T, 2>,
                               print_ranked<T, 3>, print_ranked<T, 4>};
  for (std::size_t rank = 0; rank < kByRank.size(); ++rank) {
    if (form == fmt::format("{}d", rank)) return address_of(kByRank[rank]);
  }
  return nullptr;
}

void* array_utility_named(std::string_view name, bool has_c_interface) {
  struct Element {
    std::string_view suffix;
    void* (*utility)(std::string_view, bool);
  };
  constexpr auto kElements = std::to_array<Element>({{"I8", array_utility<char>},
                                                     {"I16", array_utility<std::int16_t>},
                                                     {"I32", array_utility<std::int32_t>},
                                                     {"I64", array_utility<std::int64_t>},
                                                     {"Ind", array_utility<std::uint64_t>},
                                                     {"BF16", array_utility<BrainHalf>},
                                                     {"F16", array_utility<Half>},
                                                     {"F32", array_utility<float>},
                                                     {"F64", array_utility<double>},
                                                     {"C32", array_utility<std::complex<float>>},
                                                     {"C64", array_utility<std::complex<double>>}});
  for (const auto& [suffix, utility] : kElements) {
    if (name.ends_with(suffix))
      return utility(name.substr(0, name.size() - suffix.size()), has_c_interface);
  }
  return nullptr;
}

auto time_since_epoch() { return std::chrono::system_clock::now().time_since_epoch(); }

}  // namespace

void* runner_utility(std::string_view symbol) {
  const bool has_c_interface = symbol.starts_with(kCInterfacePrefix);
  if (has_c_interface) symbol.remove_prefix(kCInterfacePrefix.size());
  if (void* const utility = array_utility_named(symbol, has_c_interface)) return utility;

  // These take only numbers and pointers, which both interfaces pass alike.
  const auto others = std::to_array<std::pair<std::string_view, void*>>({
      {"printI64", address_of(print_number<std::int64_t>)},
      {"printU64", address_of(print_number<std::uint64_t>)},
      {"printBF16", address_of(print_number<BrainHalf>)},
      {"printF16", address_of(print_number<Half>)},
      {"printF32", address_of(print_number<float>)},
      {"printF64", address_of(print_number<double>)},
      {"printString", address_of([](const char* text) { print_text(text); })},
      {"printOpen", address_of([] { print_text("( "); })},
      {"printClose", address_of([] { print_text(" )"); })},
      {"printComma", address_of([] { print_text(", "); })},
      {"printNewline", address_of([] { print_text("\n"); })},
      {"printFlops",
       address_of([](double flops) { std::fprintf(stderr, "%f GFLOPS\n", flops / 1e9); })},
      {"rtclock",
       address_of([] { return std::chrono::duration<double>(time_since_epoch()).count(); })},
      {"nanoTime", address_of([] { return std::chrono::nanoseconds(time_since_epoch()).count(); })},
  });
  const auto* const found =
      std::ranges::find(others, symbol, [](const auto& one) { return one.first; });
  return found != others.end() ? found->second : nullptr;
}

}  // namespace jitkeep
