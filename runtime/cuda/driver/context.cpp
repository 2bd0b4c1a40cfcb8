#include "runtime/cuda/driver/context.h"

#include <map>
#include <ranges>
#include <utility>

#include <jitkeep/device.h>

#include "runtime/cuda/driver/graph_holds.h"
#include "support/encoding/codec.h"
#include "support/fail.h"
#include "support/process/fork_safety.h"
#include "support/threads/thread.h"

namespace jitkeep::gpu {
namespace {

bool is_gone(Status status) {
  return status == Status::context_destroyed || status == Status::invalid_context;
}

bool primary_is_active(int device) {
  unsigned flags = 0;
  int active = 0;
  driver().primary_context_state(device, &flags, &active);
  return active != 0;
}

bool is_primary(CUctx_st* handle, int device) {
  if (!primary_is_active(device)) return false;
  CUctx_st* primary = nullptr;
  driver().retain_primary_context(&primary, device);
  driver().release_primary_context(device);
  return primary == handle;
}

class Registry {
 public:
  /// Never destroyed: static arrays may die later, and the driver may be gone by then.
  static Registry& instance() {
    static constinit NoDestructor<Registry> registry;
    return registry.get();
  }

  /// The handle must be current. Null if its context was reset or destroyed.
  std::shared_ptr<Context> identify(CUctx_st* handle) {
    std::shared_ptr<Context> known = find(handle);
    // A primary context stays current after a reset, and keeps its handle when it starts again.
    const bool inactive =
        known && known->identity.is_primary && !primary_is_active(known->identity.device);
    unsigned long long id = 0;
    const Status status =
        inactive ? Status::context_destroyed : driver().context_id.attempt(handle, &id);
    if (status != Status::success && !is_gone(status)) fail_in_driver("cuCtxGetId", status);
    if (known && status == Status::success && known->identity.id == id) return known;
    if (known) retire(*known);
    return status == Status::success ? add(handle, id) : nullptr;
  }

  /// Starts it if need be. We keep it for good, as CUDA's runtime does.
  CUctx_st* primary(int device) {
    const MutexLock lock(adding_);
    const auto known = retained_.find(device);
    if (known != retained_.end() && primary_is_active(device)) return known->second;
    if (const int count = cuda::device_count(); device < 0 || device >= count) {
      fail(ErrorCode::no_gpu, "there is no GPU {}; this process sees {}", device, count);
    }
    CUctx_st* handle = nullptr;
    driver().retain_primary_context(&handle, device);
    return retained_[device] = handle;
  }

  /// The device of a primary context that we have seen, even if it has been reset.
  std::optional<int> device_of_primary(CUctx_st* handle) {
    const MutexLock lock(mutex_);
    const auto known = primary_devices_.find(handle);
    return known != primary_devices_.end() ? std::optional(known->second) : std::nullopt;
  }

  void retire(Context& context) {
    const std::shared_ptr<Context> alive = context.shared_from_this();
    {
      const MutexLock lock(mutex_);
      std::erase_if(contexts_, [&](const auto& known) { return known.second == alive; });
    }
    context.retire();
  }

  std::vector<std::shared_ptr<Context>> all() {
    const MutexLock lock(mutex_);
    const auto known = std::views::values(contexts_);
    return {known.begin(), known.end()};
  }

 private:
  std::shared_ptr<Context> find(CUctx_st* handle) {
    const MutexLock lock(mutex_);
    const auto known = contexts_.find(handle);
    return known != contexts_.end() ? known->second : nullptr;
  }

  std::shared_ptr<Context> add(CUctx_st* handle, unsigned long long id) {
    const MutexLock adding(adding_);
    if (auto known = find(handle); known && known->identity.id == id) return known;
    Context::Identity identity{
        .handle = handle, .id = id, .device = 0, .is_primary = false, .own_stream = nullptr};
    const Status status = driver().create_stream.attempt(&identity.own_stream, kNonBlockingStream);
    if (is_gone(status)) return nullptr;
    if (status != Status::success) fail_in_driver("cuStreamCreate", status);
    driver().context_device(&identity.device);
    identity.is_primary = is_primary(handle, identity.device);

    auto context = std::make_shared<Context>(identity);
    const MutexLock lock(mutex_);
    if (identity.is_primary) primary_devices_[handle] = identity.device;
    return contexts_[handle] = context;
  }

  PlainMutex adding_;  ///< Held across slow calls of the driver.
  std::map<int, CUctx_st*> retained_ GUARDED_BY(adding_);

  Mutex mutex_;
  std::map<CUctx_st*, std::shared_ptr<Context>> contexts_ GUARDED_BY(mutex_);
  std::map<CUctx_st*, int> primary_devices_ GUARDED_BY(mutex_);
};

CUctx_st* current_handle() {
  CUctx_st* handle = nullptr;
  driver().current_context(&handle);
  return handle;
}

}  // namespace

Digest next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return digest_of(encode(++last));
}

Context::Context(const Identity& found)
    : identity(found), serial(next_serial()), architecture(architecture_of(found.device)) {}

void Context::retire() {
  retired_ = true;
  pending.forget_all();
  exported.forget_all();
}

void Context::collect() {
  release_holds_of_dead_graphs();
  pending.collect();
}

void Context::catch_up() {
  release_holds_of_dead_graphs();
  if (!wants_trim_.load(std::memory_order_relaxed) || !wants_trim_.exchange(false)) return;
  pending.collect();
  release_idle();
}

void Context::unload_idle_modules() {
  captures.repeat_unless_capturing([this] { return modules.unload_one_idle(); });
}

void Context::free_idle_blocks(ByteCount keep) {
  captures.repeat_unless_capturing([&] { return heap.free_one_idle(keep); });
}

void Context::release_exported() {
  Holds released;  // Dropped outside the watch's locks, as a block may then be freed.
  captures.repeat_unless_capturing([&] {
    released = exported.take_after_synchronizing();
    return false;
  });
}

void Context::keep_exported(std::shared_ptr<const void> owner, ByteCount size) {
  if (!is_retired() && exported.add(std::move(owner), size))
    if_alive(*this, [this] { release_exported(); });
}

void Context::release_everything_idle() {
  release_holds_of_dead_graphs();
  pending.wait();
  release_idle();
}

void Context::release_idle() {
  release_exported();
  unload_idle_modules();
  heap.forget_demand();
  free_idle_blocks({});
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
EnteredContext::ThreadState::~ThreadState() {
  CUctx_st* popped = nullptr;
  if (pushed_) driver().pop_context.attempt(&popped);
}

void EnteredContext::ThreadState::push(CUctx_st* handle) {
  driver().push_context(handle);
  pushed_ = true;
}

EnteredContext::EnteredContext(std::optional<int> device) {
  Registry& registry = Registry::instance();
  CUctx_st* const current = current_handle();
  if (current != nullptr) context_ = registry.identify(current);
  if (context_ && context_->identity.device == device.value_or(context_->identity.device)) return;

  if (!device) device = registry.device_of_primary(current).value_or(0);
  CUctx_st* const primary = registry.primary(*device);
  thread_.push(primary);
  context_ = registry.identify(primary);
  if (!context_) fail(ErrorCode::gpu_failed, "the context of GPU {} is being reset", *device);
}

void if_alive(Context& context, const std::function<void()>& action) noexcept {
  if (is_background_thread() || context.is_retired()) return;
  try {
    EnteredContext::ThreadState thread;
    const Context::Identity& identity = context.identity;
    if (current_handle() != identity.handle) {
      if (!identity.is_primary) return;
      if (!primary_is_active(identity.device)) {
        Registry::instance().retire(context);
        return;
      }
      thread.push(identity.handle);
    }
    if (Registry::instance().identify(identity.handle).get() == &context) action();
  } catch (const std::exception&) {
    return;  // At exit, or in a forked child, the driver refuses everything.
  }
}

std::vector<std::shared_ptr<Context>> known_contexts() { return Registry::instance().all(); }

}  // namespace jitkeep::gpu
