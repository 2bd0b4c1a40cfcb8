#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "support/bytes.h"

namespace jitkeep {

/// Bytes that count against a Budget until this object dies. It must not outlive the budget.
class Charge {
 public:
  Charge() = default;
  Charge(Charge&& other) noexcept
      : account_(std::exchange(other.account_, nullptr)), size_(std::exchange(other.size_, {})) {}
  Charge& operator=(Charge&& other) noexcept {
    std::swap(account_, other.account_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Charge() {
    if (account_ != nullptr) account_->fetch_sub(size_.value);
  }

  ByteCount size() const { return size_; }

 private:
  friend class Budget;
  Charge(std::atomic<std::uint64_t>& account, ByteCount size) : account_(&account), size_(size) {}

  std::atomic<std::uint64_t>* account_ = nullptr;
  ByteCount size_;
};

/// The ledger of the memory tier. Thread-safe.
class Budget {
 public:
  explicit Budget(ByteCount limit) : limit_(limit) {}

  ByteCount limit() const { return limit_; }
  void set_limit(ByteCount limit) { limit_ = limit; }

  ByteCount kept() const { return {kept_.load()}; }
  ByteCount used() const { return kept() + ByteCount{oversize_.load()}; }
  ByteCount peak() const { return peak_; }

  /// Charges `size` if it fits, or regardless if `force` is set. Says whether it did.
  bool try_charge(ByteCount size, Charge& charge, bool force = false) {
    std::uint64_t before = kept_.load();
    do {
      if (!force && size > limit() - ByteCount{before}) return false;
    } while (!kept_.compare_exchange_weak(before, before + size.value));
    charge = Charge(kept_, size);
    note_peak();
    return true;
  }

  /// For what is too large to keep. It shows in `used`, but pushes nothing else out.
  Charge charge_oversize(ByteCount size) {
    oversize_ += size.value;
    note_peak();
    return {oversize_, size};
  }

  bool is_oversize(const Charge& charge) const { return charge.account_ == &oversize_; }

 private:
  void note_peak() {
    const ByteCount now = used();
    for (ByteCount peak = peak_; peak < now && !peak_.compare_exchange_weak(peak, now);) {
    }
  }

  std::atomic<ByteCount> limit_;
  std::atomic<ByteCount> peak_;
  std::atomic<std::uint64_t> kept_ = 0;
  std::atomic<std::uint64_t> oversize_ = 0;
};

}  // namespace jitkeep
