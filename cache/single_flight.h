#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>

#include <jitkeep/error.h>

#include "support/encoding/digest.h"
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
    std::unique_lock lock(mutex_);
    for (auto found = flights_.find(key); found != flights_.end(); found = flights_.find(key)) {
      const std::shared_ptr<Flight> flight = found->second;
      wait_for(*flight, lock);
      if (flight->was_interrupted) continue;
      if (flight->foreign_error) std::rethrow_exception(flight->foreign_error);
      if (!flight->value) throw Error(flight->error_code, flight->error_message);
      return {*flight->value, true};
    }
    const std::shared_ptr<Flight> flight = flights_[key] = std::make_shared<Flight>();
    lock.unlock();

    const Landing however_we_leave(*this, key, *flight);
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
      flight->foreign_error = std::current_exception();
      throw;
    }
  }

  /// Threads that wait for another's value for this key.
  std::size_t waiters(const Digest& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = flights_.find(key);
    return found != flights_.end() ? found->second->waiters : 0;
  }

 private:
  struct Flight {
    std::thread::id leader = std::this_thread::get_id();
    std::condition_variable landed;
    std::size_t waiters = 0;
    bool done = false;
    bool was_interrupted = false;  ///< Then one of its waiters leads the next.
    std::optional<Value> value;
    ErrorCode error_code = ErrorCode::system;
    std::string error_message = "the thread that was building it gave up";
    std::exception_ptr foreign_error;  ///< From a user's builder.
  };

  class Landing {
   public:
    Landing(SingleFlight& owner, const Digest& key, Flight& flight)
        : owner_(owner), key_(key), flight_(flight) {}
    Landing(const Landing&) = delete;
    Landing& operator=(const Landing&) = delete;
    ~Landing() {
      const std::scoped_lock lock(owner_.mutex_);
      owner_.flights_.erase(key_);
      flight_.done = true;
      flight_.landed.notify_all();
    }

   private:
    SingleFlight& owner_;
    Digest key_;
    Flight& flight_;
  };

  void wait_for(Flight& flight, std::unique_lock<std::mutex>& lock) {
    if (waits_for_this_thread(flight)) {
      throw Error(ErrorCode::invalid_argument,
                  "a builder needs the very key that it is building, directly or through others");
    }
    ++flight.waiters;
    waiting_[std::this_thread::get_id()] = &flight;
    try {
      wait_interruptibly(flight.landed, lock, [&] { return flight.done; });
    } catch (...) {
      lock.lock();
      waiting_.erase(std::this_thread::get_id());
      throw;
    }
    waiting_.erase(std::this_thread::get_id());
  }

  /// Needs the lock.
  bool waits_for_this_thread(const Flight& flight) const {
    if (flight.done) return false;
    if (flight.leader == std::this_thread::get_id()) return true;
    const auto next = waiting_.find(flight.leader);
    return next != waiting_.end() && waits_for_this_thread(*next->second);
  }

  std::mutex mutex_;
  std::unordered_map<std::thread::id, const Flight*> waiting_;
  std::unordered_map<Digest, std::shared_ptr<Flight>> flights_;
};

}  // namespace jitkeep
