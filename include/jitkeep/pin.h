#pragma once

#include <memory>
#include <utility>

namespace jitkeep {

class Engine;

namespace detail {

/// An object of a runtime, which must outlive it.
class Pinned {
 public:
  Pinned() = default;
  Pinned(std::shared_ptr<Engine> engine, std::shared_ptr<const void> held)
      : engine_(std::move(engine)), object_(std::move(held)) {}
  Pinned(const Pinned&) = default;
  Pinned(Pinned&&) noexcept = default;
  /// By swapping, as assigning member by member would drop the old runtime before its object.
  Pinned& operator=(Pinned other) noexcept {
    engine_.swap(other.engine_);
    object_.swap(other.object_);
    return *this;
  }
  ~Pinned() = default;

  const void* get() const { return object_.get(); }

 private:
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<const void> object_;
};

}  // namespace detail

/// While it or a copy lives, a kernel stays in memory: no limit evicts it, and no `clear` removes
/// it. It still counts against the limit. On a GPU it is loaded, and stays so. It may outlive its
/// function.
class [[nodiscard]] KernelPin {
 public:
  KernelPin() = default;
  explicit KernelPin(detail::Pinned pinned) : pinned_(std::move(pinned)) {}

  explicit operator bool() const { return pinned_.get() != nullptr; }

 private:
  detail::Pinned pinned_;
};

}  // namespace jitkeep
