#pragma once

#include <exception>
#include <functional>

#include <jitkeep/export.h>

namespace jitkeep {

/// Ends one thread's call. Others that wanted the same kernel go on, and one of them compiles it.
/// A builder may throw it too.
class JITKEEP_API Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was interrupted"; }
};

/// While it lives, this thread asks `should_stop` about 20 times a second whenever it waits for a
/// compile. If that says yes, the compiler is stopped and the call throws Interrupted. It is asked
/// with no lock held. That compile counts as failed. A running kernel is never interrupted.
class JITKEEP_API InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> should_stop);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  std::function<bool()> should_stop_;
  const std::function<bool()>* outer_;
};

}  // namespace jitkeep
