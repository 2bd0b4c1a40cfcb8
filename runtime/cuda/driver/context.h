// What jitkeep keeps for each CUDA context, for the whole process.
//
// The program may destroy or reset a context at any time that it is not inside jitkeep, and using a
// handle of such a context is undefined. So there is no background thread here. The driver is
// called only on the program's threads, and only in a context that was just seen to be alive.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/cuda/driver/capture_watch.h"
#include "runtime/cuda/driver/device_heap.h"
#include "runtime/cuda/driver/exported_memory.h"
#include "runtime/cuda/driver/module_table.h"
#include "runtime/cuda/driver/pending_work.h"
#include "support/non_copyable.h"

namespace jitkeep::gpu {

/// One that this process has not given before.
Digest next_serial();

/// Thread-safe. Its parts call the driver, so they need it to be entered unless they say otherwise.
class Context : public std::enable_shared_from_this<Context> {
 public:
  struct Identity {
    CUctx_st* handle;
    unsigned long long id;  ///< Unlike the handle, it changes with a reset.
    int device;
    bool is_primary;
    Stream own_stream;  ///< For uploads, which so disturb no stream of the program's.
  };

  explicit Context(const Identity& found);

  const Identity identity;
  const Digest serial;  ///< No other Context ever has it.
  const std::string architecture;
  CaptureWatch captures;
  DeviceHeap heap;
  ExportedMemory exported;
  ModuleTable modules;
  PendingWork pending;

  /// Once the context is gone, with all its handles. Neither calls the driver.
  bool is_retired() const { return retired_; }
  void retire();

  /// Lets go of what finished launches and destroyed graphs held.
  void collect();

  /// Has the next `catch_up` give back all that is idle. It does not call the driver.
  void request_trim() { wants_trim_ = true; }
  /// Does what jitkeep's own threads and the driver's callbacks had to leave. It is cheap.
  void catch_up();

  // These do nothing during a capture.
  void unload_idle_modules();
  void free_idle_blocks(ByteCount keep);
  void release_exported();

  /// Keeps memory that another library had until all work so far has finished. It need not be
  /// entered.
  void keep_exported(std::shared_ptr<const void> owner, ByteCount size);

  /// For when the device is full: waits for our launches, and gives back all that nobody holds.
  void release_everything_idle();

 private:
  void release_idle();

  std::atomic<bool> retired_ = false;
  std::atomic<bool> wants_trim_ = false;
};

/// Lets this thread call the driver without breaking a graph capture, until the end of the scope.
class RelaxedCaptureMode : NonCopyable {
 public:
  RelaxedCaptureMode() { driver().exchange_capture_mode(&other_mode_); }
  // NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
  ~RelaxedCaptureMode() { driver().exchange_capture_mode.attempt(&other_mode_); }

 private:
  int other_mode_ = kRelaxedCaptureMode;
};

/// Makes a context current until the end of the scope: the thread's own if that is on the device,
/// and else the device's primary one. The capture mode is relaxed meanwhile.
class EnteredContext {
 public:
  /// Throws ErrorCode::no_gpu. With no device and no current context, it takes device 0.
  explicit EnteredContext(std::optional<int> device);

  Context& operator*() const { return *context_; }
  Context* operator->() const { return context_.get(); }

  /// Leaves it current afterwards, as CUDA's runtime would.
  void stay() { thread_.keep_pushed(); }

 private:
  friend void if_alive(Context& context, const std::function<void()>& action) noexcept;

  class ThreadState : NonCopyable {
   public:
    ~ThreadState();

    void push(CUctx_st* handle);
    void keep_pushed() { pushed_ = false; }

   private:
    RelaxedCaptureMode relaxed_;
    bool pushed_ = false;
  };

  ThreadState thread_;
  std::shared_ptr<Context> context_;
};

/// Runs `action` in the context, if it is the thread's own or a primary one, and is alive. No other
/// can safely be asked. On a thread of jitkeep's it does nothing. Errors are dropped: this is for
/// housekeeping.
void if_alive(Context& context, const std::function<void()>& action) noexcept;

/// All that are not known to be gone. It does not load the driver.
std::vector<std::shared_ptr<Context>> known_contexts();

}  // namespace jitkeep::gpu
