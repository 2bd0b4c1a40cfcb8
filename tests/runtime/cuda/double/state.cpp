#include "state.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace driver_double {
namespace {

struct Refusal : std::exception {
  explicit Refusal(CUresult code) : result(code) {}
  CUresult result;
};

bool is_thread_of_jitkeep() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return syscall(SYS_gettid) != getpid() && std::string_view(name.data()).starts_with("jitkeep-");
}

CUresult locked(const char* function, const std::function<void(State&)>& body, State& state) {
  try {
    insist(!ThreadState::get().in_callback, "a callback called the driver");
    insist(!is_thread_of_jitkeep(), "a thread of jitkeep's own called the driver");
    const std::string_view name = function;
    require(state.initialised || name == "cuInit" || name == "cuDriverGetVersion",
            CUDA_ERROR_NOT_INITIALIZED);
    body(state);
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.result;
  } catch (const std::exception& misuse) {
    state.complaints.push_back(std::string(function) + ": " + misuse.what());
    return CUDA_ERROR_UNKNOWN;
  }
}

bool any_stream(const std::function<bool(const CUstream_st&)>& matches) {
  return std::ranges::any_of(State::get().streams, [&](const CUstream_st& stream) {
    return stream.context->id == stream.context_id && matches(stream);
  });
}

}  // namespace

bool InContext::is_alive() const { return !destroyed && context->id == context_id; }

State& State::get() {
  static auto* const state = new State;
  return *state;
}

ThreadState& ThreadState::get() {
  // The main thread's must outlast static destructors, as it does in the real driver.
  static auto* const of_main_thread = new ThreadState;
  static thread_local ThreadState of_another;
  return syscall(SYS_gettid) == getpid() ? *of_main_thread : of_another;
}

CUresult api(const char* function, const std::function<void(State&)>& body) {
  State& state = State::get();
  const std::scoped_lock lock(state.mutex);
  return locked(function, body, state);
}

void require(bool condition, CUresult otherwise) {
  if (!condition) throw Refusal(otherwise);
}

void insist(bool condition, std::string_view complaint) {
  if (!condition) throw std::logic_error(std::string(complaint));
}

CUctx_st& current_context() {
  const std::vector<CUctx_st*>& stack = ThreadState::get().contexts;
  require(!stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  require(stack.back()->id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *stack.back();
}

void start(CUctx_st& context) {
  context.id = ++State::get().last_id;
  context.legacy = &State::get().streams.emplace_back();
  context.legacy->context = &context;
  context.legacy->context_id = context.id;
}

void stop(CUctx_st& context) {
  for (CUstream_st& stream : State::get().streams) {
    if (stream.context_id == context.id) finish(end_of(stream));
  }
  context.id = 0;
}

CUstream_st& stream_for(CUstream handle) {
  if (handle != nullptr && handle != CU_STREAM_LEGACY) return alive(handle);
  require(!has_capture(current_context(), /*only_on_blocking_streams=*/true),
          CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  return *current_context().legacy;
}

void enqueue(CUstream_st& stream, Work work) {
  if (stream.capture) {
    stream.capture->graph->work.push_back(std::move(work));
    return;
  }
  const CUstream_st* const legacy = stream.context->legacy;
  for (CUstream_st& other : State::get().streams) {
    const bool ordered = &stream == legacy ? other.blocking : stream.blocking && &other == legacy;
    if (ordered && &other != &stream && other.context_id == stream.context_id &&
        !other.queue.empty()) {
      work.waits_for.push_back(end_of(other));
    }
  }
  stream.queue.push_back(std::move(work));
}

Position end_of(CUstream_st& stream) { return {&stream, stream.finished + stream.queue.size()}; }

void finish(Position position) {
  while (position.stream != nullptr && position.stream->finished < position.after) {
    Work work = std::move(position.stream->queue.front());
    position.stream->queue.pop_front();
    ++position.stream->finished;
    std::ranges::move(work.user_objects, std::back_inserter(State::get().dying_user_objects));
    for (const Position earlier : work.waits_for) finish(earlier);
    insist(std::ranges::all_of(work.uses, &InContext::is_alive),
           "work ran after its module or memory had gone");
    if (work.run) work.run();
  }
}

bool has_capture(const CUctx_st& context, bool only_on_blocking_streams) {
  return any_stream([&](const CUstream_st& stream) {
    return stream.capture && stream.context == &context &&
           (stream.blocking || !only_on_blocking_streams);
  });
}

void insist_is_safe_for_captures() {
  if (ThreadState::get().capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  insist(!any_stream([](const CUstream_st& stream) {
    return stream.capture && (stream.capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
                              stream.capture->thread == std::this_thread::get_id());
  }),
         "it would break a capture");
}

void insist_is_unused(const InContext& object) {
  const auto uses_it = [&](const Work& work) { return work.uses.contains(&object); };
  insist(!has_capture(*object.context), "a stream is being captured");
  insist(!any_stream(
             [&](const CUstream_st& stream) { return std::ranges::any_of(stream.queue, uses_it); }),
         "unfinished work uses it");
  for (const CUgraph_st& graph : State::get().graphs) {
    insist(graph.destroyed || std::ranges::none_of(graph.work, uses_it), "a graph holds it");
  }
}

Allocation* allocation_at(CUdeviceptr address) {
  const auto& all = State::get().by_address;
  const auto next = all.upper_bound(address);
  if (next == all.begin()) return nullptr;
  const auto& [first, allocation] = *std::prev(next);
  return address < first + allocation->bytes.size() ? allocation : nullptr;
}

std::size_t bytes_in_use(int device) {
  std::size_t total = 0;
  for (const auto& [address, allocation] : State::get().by_address) {
    if (allocation->is_alive() && allocation->context->device == device)
      total += allocation->bytes.size();
  }
  for (const CUmod_st& module : State::get().modules) {
    if (module.is_alive() && module.context->device == device) total += module.cubin.bytes.size();
  }
  return total;
}

void find_kernels_with(KernelFinder finder) {
  const std::scoped_lock lock(State::get().mutex);
  State::get().find_kernel = std::move(finder);
}

std::vector<std::string> take_complaints() {
  const std::scoped_lock lock(State::get().mutex);
  return std::exchange(State::get().complaints, {});
}

void set_memory(std::size_t bytes) {
  const std::scoped_lock lock(State::get().mutex);
  State::get().memory = bytes;
}

void set_version(int version, bool loads_any_code) {
  const std::scoped_lock lock(State::get().mutex);
  State::get().version = version;
  State::get().loads_any_code = loads_any_code;
}

void refuse_event_records(bool refuses) {
  const std::scoped_lock lock(State::get().mutex);
  State::get().refuses_event_records = refuses;
}

void run_callbacks() {
  std::unique_lock lock(State::get().mutex);
  auto dying = std::exchange(State::get().dying_user_objects, {});
  lock.unlock();
  std::jthread([&] { dying.clear(); }).join();
}

Counts counts() {
  State& state = State::get();
  const std::scoped_lock lock(state.mutex);
  Counts now = state.counts;
  now.modules = std::ranges::count_if(state.modules, &CUmod_st::is_alive);
  now.bytes_in_use = bytes_in_use(0) + bytes_in_use(1);
  now.events = state.events.size();
  for (const CUstream_st& stream : state.streams) now.unfinished_work += stream.queue.size();
  return now;
}

}  // namespace driver_double
