// The part of the CUDA driver that jitkeep calls. It is declared here, so that building needs no
// toolkit, and loaded when it is first needed, so that running needs no driver.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "support/bytes.h"

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUmod_st;
struct CUstream_st;
struct CUuserObject_st;

namespace jitkeep::gpu {

using Stream = CUstream_st*;
using Event = CUevent_st*;
using DeviceAddress = unsigned long long;

/// The values of CUresult that matter here.
enum class Status : int {
  success = 0,
  out_of_memory = 2,
  invalid_context = 201,
  not_ready = 600,
  context_destroyed = 709,
};

/// Refused because of a graph capture: the same call may work later.
inline bool is_about_capture(Status status) {
  return static_cast<int>(status) >= 900 && static_cast<int>(status) <= 908;
}

// Values from cuda.h.
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr int kMostDynamicSharedBytes = 8;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr int kNotCapturing = 0;
inline constexpr int kCapturing = 1;
inline constexpr int kRelaxedCaptureMode = 2;
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kNoDestructorSync = 1;
inline constexpr unsigned kMoveUserObject = 1;

/// Throws an Error that names the function, with the driver's message for the status.
[[noreturn]] void fail_in_driver(const char* function, Status status);

void* find_in_driver(void* library, const char* function);

template <class... Args>
class DriverFunction {
 public:
  DriverFunction(void* library, const char* name)
      : name_(name),
        function_(reinterpret_cast<Status (*)(Args...)>(find_in_driver(library, name))) {}

  Status attempt(Args... args) const { return function_(args...); }

  void operator()(Args... args) const {
    if (const Status status = attempt(args...); status != Status::success)
      fail_in_driver(name_, status);
  }

 private:
  const char* name_;
  Status (*function_)(Args...);
};

/// Devices go by their numbers, and the null stream is the legacy one.
struct Driver {
  template <class... Args>
  using F = DriverFunction<Args...>;
  using U = unsigned;

  void* library;

  F<U> init{library, "cuInit"};
  F<int*> version{library, "cuDriverGetVersion"};
  F<int*> device_count{library, "cuDeviceGetCount"};
  F<int*, int, int> device_attribute{library, "cuDeviceGetAttribute"};
  F<std::size_t*, int> device_memory{library, "cuDeviceTotalMem_v2"};

  F<CUctx_st**, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  F<int> release_primary_context{library, "cuDevicePrimaryCtxRelease_v2"};
  F<int, U*, int*> primary_context_state{library, "cuDevicePrimaryCtxGetState"};
  F<CUctx_st**> current_context{library, "cuCtxGetCurrent"};
  F<CUctx_st*> push_context{library, "cuCtxPushCurrent_v2"};
  F<CUctx_st**> pop_context{library, "cuCtxPopCurrent_v2"};
  F<CUctx_st*, unsigned long long*> context_id{library, "cuCtxGetId"};
  F<int*> context_device{library, "cuCtxGetDevice"};
  F<> synchronize_context{library, "cuCtxSynchronize"};

  F<CUmod_st**, const void*> load_module{library, "cuModuleLoadData"};
  F<CUmod_st*> unload_module{library, "cuModuleUnload"};
  F<CUfunc_st**, CUmod_st*, const char*> module_function{library, "cuModuleGetFunction"};
  F<DeviceAddress*, std::size_t*, CUmod_st*, const char*> module_variable{library,
                                                                          "cuModuleGetGlobal_v2"};
  F<int*, int, CUfunc_st*> function_attribute{library, "cuFuncGetAttribute"};
  F<CUfunc_st*, int, int> set_function_attribute{library, "cuFuncSetAttribute"};
  F<CUfunc_st*, U, U, U, U, U, U, U, Stream, void**, void**> launch{library, "cuLaunchKernel"};
  F<CUfunc_st*, U, U, U, U, U, U, U, Stream, void**> launch_cooperative{
      library, "cuLaunchCooperativeKernel"};

  F<DeviceAddress*, std::size_t> allocate{library, "cuMemAlloc_v2"};
  F<DeviceAddress> free{library, "cuMemFree_v2"};
  F<DeviceAddress, const void*, std::size_t, Stream> copy_to_device{library,
                                                                    "cuMemcpyHtoDAsync_v2"};
  F<void*, DeviceAddress, std::size_t, Stream> copy_to_host{library, "cuMemcpyDtoHAsync_v2"};
  F<DeviceAddress, DeviceAddress, std::size_t, Stream> copy_on_device{library,
                                                                      "cuMemcpyDtoDAsync_v2"};
  F<void*, int, DeviceAddress> pointer_attribute{library, "cuPointerGetAttribute"};

  F<Stream*, U> create_stream{library, "cuStreamCreate"};
  F<Stream> synchronize_stream{library, "cuStreamSynchronize"};
  F<Stream, Event, U> wait_for_event{library, "cuStreamWaitEvent"};
  F<Event*, U> create_event{library, "cuEventCreate"};
  F<Event, Stream> record_event{library, "cuEventRecord"};
  F<Event> query_event{library, "cuEventQuery"};
  F<Event> synchronize_event{library, "cuEventSynchronize"};

  F<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  F<Stream, int*> capture_status{library, "cuStreamIsCapturing"};
  F<Stream, int*, std::uint64_t*, CUgraph_st**, void*, std::size_t*> capture_info{
      library, "cuStreamGetCaptureInfo_v2"};
  F<CUuserObject_st**, void*, void (*)(void*), U, U> create_user_object{library,
                                                                        "cuUserObjectCreate"};
  F<CUgraph_st*, CUuserObject_st*, U, U> give_to_graph{library, "cuGraphRetainUserObject"};
};

/// Throws ErrorCode::no_gpu.
const Driver& driver();

/// Whether `driver` has succeeded in this process.
bool driver_is_loaded();

/// Before CUDA 12.3, a load breaks a graph capture that is under way.
bool can_load_during_capture();

/// "sm_90"
std::string architecture_of(int device);

/// Of all the GPUs. The driver must be loaded, and is not called.
ByteCount smallest_memory();

}  // namespace jitkeep::gpu
