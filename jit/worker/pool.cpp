#include "jit/worker/pool.h"

#include "support/process/channel.h"
#include "support/process/child_process.h"
#include "support/system/machine.h"
#include "support/text/units.h"

namespace jitkeep::worker {

class Pool::Worker {
 public:
  Worker(const Options& options, std::pair<UniqueFd, UniqueFd> sockets)
      : options_(options),
        channel_(std::move(sockets.first), options.timeout),
        process_(options.program, {}, sockets.second) {
    channel_.close_on_fork();  // Or a child would keep the worker alive.
  }

  pid_t pid() const { return process_.pid(); }
  bool was_killed() const { return was_killed_; }
  bool died() const { return was_killed_ || channel_.hung_up(); }
  Clock::time_point idle_until() const { return last_used_ + options_.idle_exit; }

  bool is_due_for_restart() const {
    return requests_ >= options_.requests_per_worker ||
           resident_bytes(pid()) > options_.memory_per_worker;
  }

  /// The worker is of no more use if this throws.
  Bytes exchange(ByteView request) {
    try {
      channel_.send(request);
      watch_for_interrupts();
      if (const std::optional<ByteView> reply = channel_.receive()) {
        ++requests_;
        last_used_ = Clock::now();
        Bytes bytes(*reply);
        channel_.release_message();
        return bytes;
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::timeout) {
        process_.stop();
        report(ErrorCode::timeout, fmt::format("was stopped after {} (JITKEEP_COMPILE_TIMEOUT)",
                                               format_duration(options_.timeout)));
      }
    }
    const std::string ending = process_.stop();
    was_killed_ = process_.may_have_been_killed();
    report(ErrorCode::compile_failed, ending);
  }

 private:
  /// Until the reply starts to arrive.
  void watch_for_interrupts() const {
    for (const Stopwatch waited;
         is_interruptible() && !channel_.has_input_within(kInterruptPoll);) {
      if (waited.elapsed() >= options_.timeout) fail(ErrorCode::timeout, "no reply");
      throw_if_interrupted();
    }
  }

  [[noreturn]] void report(ErrorCode code, std::string_view ending) const {
    const std::string output = process_.output();
    fail(code, "{} {}{}{}", printable(options_.program.filename().native()), ending,
         output.empty() ? "" : "; it printed:\n", output);
  }

  const Options& options_;
  Channel channel_;
  ChildProcess process_;
  unsigned requests_ = 0;
  bool was_killed_ = false;
  Clock::time_point last_used_;
};

/// The right to use one worker. The worker goes back to the pool only if `keep` was called.
class Pool::Slot {
 public:
  explicit Slot(Pool& pool) : pool_(pool), permit_(pool.slots_.wait()) {
    const MutexLock lock(pool_.mutex_);
    if (pool_.idle_.empty()) return;
    worker_ = std::move(pool_.idle_.back());
    pool_.idle_.pop_back();
  }
  ~Slot() {
    if (!keep_) end_worker();
    const MutexLock lock(pool_.mutex_);
    if (keep_) pool_.idle_.push_back(std::move(worker_));
  }

  Worker& worker() {
    if (worker_ && worker_->died()) end_worker();
    if (!worker_) worker_ = pool_.start_worker();
    return *worker_;
  }

  void keep() { keep_ = true; }

 private:
  void end_worker() {
    if (const MutexLock lock(pool_.mutex_); worker_) pool_.alive_.erase(worker_->pid());
    worker_.reset();
  }

  Pool& pool_;
  Semaphore::Permit permit_;
  std::unique_ptr<Worker> worker_;
  bool keep_ = false;
};

Pool::Pool(Options options) : options_(std::move(options)), slots_(options_.size) {}

Pool::~Pool() = default;

Pool::Timed<Bytes> Pool::exchange(ByteView request) {
  Slot slot(*this);
  // A crash would only happen again, but a kill comes from outside.
  constexpr int kMostKills = 3;
  for (int attempt = 1;; ++attempt) {
    const Stopwatch working;
    Worker& worker = slot.worker();
    try {
      Bytes reply = worker.exchange(request);
      if (!worker.is_due_for_restart()) slot.keep();
      return {std::move(reply), working.elapsed()};
    } catch (const Error&) {
      if (!worker.was_killed() || attempt == kMostKills) throw;
    }
  }
}

std::unique_ptr<Pool::Worker> Pool::start_worker() {
  std::unique_ptr<Worker> worker;
  try {
    const NoForks no_forks;  // A child with the worker's end of the socket would hide its death.
    worker = std::make_unique<Worker>(options_, Channel::socket_pair());
  } catch (const Error& error) {
    fail(ErrorCode::compile_failed, "{}", error.what());
  }
  const MutexLock lock(mutex_);
  if (!reaping_) {
    reaper_.repeat(options_.idle_exit, [this] { return end_idle_workers(); });
    reaping_ = true;
  }
  ++started_;
  alive_.insert(worker->pid());
  return worker;
}

std::optional<Duration> Pool::end_idle_workers() {
  std::vector<std::unique_ptr<Worker>> ended;  // Outlives the lock.
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  while (!idle_.empty() && idle_.front()->idle_until() <= now) {
    alive_.erase(ended.emplace_back(std::move(idle_.front()))->pid());
    idle_.erase(idle_.begin());
  }
  reaping_ = !alive_.empty();
  if (!reaping_) return std::nullopt;
  return idle_.empty() ? options_.idle_exit : idle_.front()->idle_until() - now;
}

Pool::Totals Pool::totals() {
  const MutexLock lock(mutex_);
  Totals totals{.started = started_, .alive = alive_.size(), .resident = {}};
  for (const pid_t pid : alive_) totals.resident += resident_bytes(pid);
  return totals;
}

}  // namespace jitkeep::worker
