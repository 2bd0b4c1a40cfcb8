#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>

#include <jitkeep/error.h>

#include "support/encoding/digest.h"
#include "support/non_copyable.h"
#include "support/threads/interruption.h"

namespace jitkeep {

/// Lets one thread make the value for a key while the others that want it wait. They all get its
/// value, or what it threw. Nothing is remembered afterwards, so a failure is tried again next
/// time.
template <class Value>
class SingleFlight {
 public:
  struct Outcome {
    Value value;
    bool joined;  ///< Another thread made it.
  };

  /// `make` runs with no lock held. A wait that could never end is an Error.
  Outcome run(const Digest& key, auto&& make) {
    MutexLock lock(mutex_);
    for (auto found = flights_.find(key); found != flights_.end(); found = flights_.find(key)) {
      const std::shared_ptr<Flight> flight = found->second;
      wait_for(*flight);
      if (flight->was_interrupted) continue;
      if (flight->builder_error) std::rethrow_exception(flight->builder_error);
      if (!flight->value) throw Error(flight->error_code, flight->error_message);
      return {*flight->value, true};
    }
    const std::shared_ptr<Flight> flight = flights_[key] = std::make_shared<Flight>();
    lock.unlock();

    const EndOfFlight ending(*this, key, *flight);
    try {
      return {flight->value.emplace(make()), false};
    } catch (const Error& error) {
      flight->error_code = error.code();
      flight->error_message = error.what();
      throw;
    } catch (const Interrupted&) {
      flight->was_interrupted = true;
      throw;
    } catch (...) {
      flight->builder_error = std::current_exception();
      throw;
    }
  }

  /// Threads that wait for another's value for this key.
  std::size_t waiters(const Digest& key) {
    const MutexLock lock(mutex_);
    const auto found = flights_.find(key);
    return found != flights_.end() ? found->second->waiters : 0;
  }

 private:
  struct Flight {
    std::thread::id leader = std::this_thread::get_id();
    CondVar ended;
    std::size_t waiters = 0;
    bool done = false;
    bool was_interrupted = false;  ///< Then one of its waiters leads the next.
    std::optional<Value> value;
    ErrorCode error_code = ErrorCode::system;
    std::string error_message = "the thread that was building it gave up";
    std::exception_ptr builder_error;
  };

  class EndOfFlight : NonCopyable {
   public:
    EndOfFlight(SingleFlight& owner, const Digest& key, Flight& flight)
        : owner_(owner), key_(key), flight_(flight) {}
    ~EndOfFlight() {
      const MutexLock lock(owner_.mutex_);
      owner_.flights_.erase(key_);
      flight_.done = true;
      flight_.ended.notify_all();
    }

   private:
    SingleFlight& owner_;
    Digest key_;
    Flight& flight_;
  };

  void wait_for(Flight& flight) REQUIRES(mutex_) {
    if (waits_for_this_thread(flight)) {
      throw Error(ErrorCode::invalid_argument,
                  "a builder needs the very key that it is building, directly or through others");
    }
    ++flight.waiters;
    waiting_[std::this_thread::get_id()] = &flight;
    try {
      while (!flight.done) wait_interruptibly(flight.ended, mutex_);
    } catch (...) {
      waiting_.erase(std::this_thread::get_id());
      throw;
    }
    waiting_.erase(std::this_thread::get_id());
  }

  bool waits_for_this_thread(const Flight& flight) const REQUIRES(mutex_) {
    if (flight.done) return false;
    if (flight.leader == std::this_thread::get_id()) return true;
    const auto next = waiting_.find(flight.leader);
    return next != waiting_.end() && waits_for_this_thread(*next->second);
  }

  PlainMutex mutex_;
  std::unordered_map<std::thread::id, const Flight*> waiting_ GUARDED_BY(mutex_);
  std::unordered_map<Digest, std::shared_ptr<Flight>> flights_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
