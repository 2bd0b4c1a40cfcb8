#pragma once

#include <functional>
#include <thread>

#include "cache/store/connection.h"

namespace jitkeep::store {

/// Lists this process with the store, and answers its questions from a background thread. That is
/// how cachectl sees live processes. The thread sleeps unless it is asked.
class Registration {
 public:
  /// `report` runs on the background thread, until the destructor returns.
  Registration(Connection connection, std::function<Counters()> report);
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration();

  /// False once the store has gone.
  bool alive() const { return !channel_.hung_up(); }

 private:
  void answer(const std::function<Counters()>& report);

  Channel channel_;
  std::thread thread_;
};

}  // namespace jitkeep::store
