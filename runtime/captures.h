// The arrays that `constant` turns into hidden arguments.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <jitkeep/array.h>

#include "cache/memory_tier.h"

namespace jitkeep {

/// Collects the captures of the trace that starts with it on this thread.
class CaptureList {
 public:
  CaptureList();
  CaptureList(const CaptureList&) = delete;
  CaptureList& operator=(const CaptureList&) = delete;
  ~CaptureList();

  /// Returns the array's position. A view is copied, as what it borrows may change or go.
  std::size_t add(const Array& array);

  Array take(std::size_t position) { return std::move(arrays_[position]); }

 private:
  std::vector<Array> arrays_;
  std::unordered_map<const void*, std::size_t> by_address_;
  CaptureList* outer_;
};

struct Capture {
  Charge charge;  ///< Empty if the program holds the array too, so that keeping it costs nothing.
  Array array;
};
using Captures = SlabVector<std::shared_ptr<const Capture>>;

/// Lets the signatures of one function share their captures, so that a thousand shapes do not keep
/// a thousand copies of the same weights. Thread-safe.
class CaptureSharing {
 public:
  Captures keep(std::vector<Array> arrays, MemoryTier& memory);

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<const Capture>> latest_;
};

}  // namespace jitkeep
