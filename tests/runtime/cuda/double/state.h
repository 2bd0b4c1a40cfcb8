// The double's objects. No handle is ever freed, so any later use of one can be seen.
#pragma once

#include <cuda.h>

#include <array>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "controls.h"
#include "cubin.h"

namespace driver_double {

struct InContext {
  CUctx_st* context = nullptr;
  unsigned long long context_id = 0;
  bool destroyed = false;

  bool is_alive() const;
};

struct Allocation : InContext {
  std::vector<char> bytes;
};

struct Position {
  CUstream_st* stream = nullptr;
  std::size_t after = 0;  ///< So many pieces of its work.
};

struct Work {
  std::function<void()> run = nullptr;
  std::set<const InContext*> uses{};
  std::vector<Position> waits_for{};
  std::vector<std::shared_ptr<void>> user_objects{};
};

struct Capture {
  CUgraph_st* graph;
  CUstreamCaptureMode mode;
  cuuint64_t id;
  std::thread::id thread;
  std::set<CUstream_st*> unjoined;
};

}  // namespace driver_double

// NOLINTBEGIN(readability-identifier-naming): cuda.h names these.
struct CUctx_st {
  int device = 0;
  bool primary = false;
  unsigned retains = 0;
  unsigned long long id = 0;  ///< Zero while it is not active.
  CUstream_st* legacy = nullptr;
};

struct CUstream_st : driver_double::InContext {
  bool blocking = true;
  std::deque<driver_double::Work> queue;
  std::size_t finished = 0;
  std::shared_ptr<driver_double::Capture> capture;
};

struct CUevent_st : driver_double::InContext {
  driver_double::Position position;
  std::weak_ptr<driver_double::Capture> capture;
  bool was_captured = false;
};

struct CUfunc_st {
  CUmod_st* module;
  std::string symbol;
  int most_shared_bytes = 48 << 10U;
};

struct CUmod_st : driver_double::InContext {
  driver_double::Cubin cubin;
  std::map<std::string, CUfunc_st> functions;
  std::map<std::string, CUdeviceptr> variables;
};

struct CUgraph_st : driver_double::InContext {
  std::vector<driver_double::Work> work;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct CUuserObject_st {
  std::shared_ptr<void> reference;
};
// NOLINTEND(readability-identifier-naming)

namespace driver_double {

inline constexpr std::array kArchitectures{80, 90};

struct State {
  static State& get();

  std::mutex mutex;
  bool initialised = false;
  std::array<CUctx_st, kArchitectures.size()> primaries{
      {{.device = 0, .primary = true}, {.device = 1, .primary = true}}};
  std::list<CUctx_st> contexts;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
  std::list<CUmod_st> modules;
  std::list<CUgraph_st> graphs;
  std::list<CUuserObject_st> user_objects;
  std::list<Allocation> allocations;
  std::map<CUdeviceptr, Allocation*> by_address;
  std::vector<std::shared_ptr<void>> dying_user_objects;
  unsigned long long last_id = 0;
  std::size_t memory = std::size_t{16} << 30U;
  int version = CUDA_VERSION;
  bool loads_any_code = false;
  bool refuses_event_records = false;
  KernelFinder find_kernel;
  Counts counts;
  std::vector<std::string> complaints;
};

struct ThreadState {
  static ThreadState& get();

  std::vector<CUctx_st*> contexts;
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  bool in_callback = false;
};

/// Runs one function of the API under the lock. The helpers below end it early by throwing.
CUresult api(const char* function, const std::function<void(State&)>& body);

/// For an error that the real driver defines.
void require(bool condition, CUresult otherwise);
/// For a misuse.
void insist(bool condition, std::string_view complaint);

CUctx_st& current_context();
void start(CUctx_st& context);
void stop(CUctx_st& context);

template <class Object>
Object& make(std::list<Object>& all) {
  CUctx_st& context = current_context();
  Object& object = all.emplace_back();
  object.context = &context;
  object.context_id = context.id;
  return object;
}

template <class Object>
Object& alive(Object* object) {
  insist(object != nullptr && object->is_alive(), "a handle was used after its end");
  return *object;
}

template <class Object>
Object& in_current_context(Object* object) {
  insist(alive(object).context == &current_context(), "a handle was used in the wrong context");
  return *object;
}

CUstream_st& stream_for(CUstream handle);
void enqueue(CUstream_st& stream, Work work);
Position end_of(CUstream_st& stream);
void finish(Position position);

bool has_capture(const CUctx_st& context, bool only_on_blocking_streams = false);
/// For the calls that CUDA forbids beside a capture, unless the thread's mode is relaxed.
void insist_is_safe_for_captures();
void insist_is_unused(const InContext& object);

Allocation* allocation_at(CUdeviceptr address);
std::size_t bytes_in_use(int device);

}  // namespace driver_double
