// What every function of the C API does at its boundary.
#pragma once

#include <cxxabi.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

#include <jitkeep/jitkeep_c.h>

#include "support/fail.h"

struct jitkeep_pin {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<const void> holder;
  void* object;
};

namespace jitkeep::c {

struct CallbackFailed : std::runtime_error {
  using runtime_error::runtime_error;
};

/// In a catch block. Keeps its message for this thread.
jitkeep_status status_of_what_was_thrown() noexcept;

jitkeep_status guarded(const auto& action) {
  try {
    action();
    return JITKEEP_OK;
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread was cancelled.
  } catch (...) {
    return status_of_what_was_thrown();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorCode::invalid_argument, "`{}` is NULL", name);
  return pointer;
}

inline std::string text_or(const char* text, const char* fallback = "") {
  return text != nullptr ? text : fallback;
}

/// Gives the caller what `make` returns, unless `handle` is null.
template <class Handle>
jitkeep_status create_if_wanted(Handle** handle, const auto& make) {
  if (handle != nullptr) *handle = nullptr;
  return guarded([&] {
    std::unique_ptr<Handle> made(new Handle(make()));
    if (handle != nullptr) *handle = made.release();
  });
}

template <class Handle>
jitkeep_status create(Handle** handle, const auto& make) {
  return create_if_wanted(handle, [&] {
    required(handle, "the place for the handle");
    return make();
  });
}

/// A caller with a shorter struct, of at least `least_size`, gets zeros for the later fields.
template <class Struct>
Struct sized(const Struct* given, const char* name, std::size_t least_size = sizeof(Struct)) {
  if (required(given, name)->struct_size < least_size)
    fail(ErrorCode::invalid_argument, "set `struct_size` of `{}` to its sizeof", name);
  Struct whole{};
  std::memcpy(&whole, given, std::min(given->struct_size, sizeof whole));
  return whole;
}

}  // namespace jitkeep::c
