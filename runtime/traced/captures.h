// The arrays that `constant` turns into hidden arguments.
#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include <jitkeep/array.h>

#include "support/non_copyable.h"

namespace jitkeep {

/// Collects the captures of the trace that starts with it on this thread.
class CaptureList : NonCopyable {
 public:
  CaptureList();
  ~CaptureList();

  /// Returns the array's position. A view is copied to the host, as what it borrows may change or
  /// go.
  std::size_t add(const Array& array);

  /// The GPU that any of them was on.
  std::optional<int> device() const { return device_; }

  Array take(std::size_t position) { return std::move(arrays_[position]); }

 private:
  std::vector<Array> arrays_;
  std::unordered_map<const void*, std::size_t> by_address_;
  std::optional<int> device_;
  CaptureList* outer_;
};

}  // namespace jitkeep
