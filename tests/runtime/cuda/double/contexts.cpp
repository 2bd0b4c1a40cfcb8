// The API's devices and contexts.
#include <algorithm>

#include "state.h"

using namespace driver_double;

namespace {

CUctx_st& primary_of(CUdevice device) {
  require(device >= 0 && device < std::ssize(kArchitectures), CUDA_ERROR_INVALID_DEVICE);
  return State::get().primaries.at(device);
}

std::vector<CUctx_st*>& stack() { return ThreadState::get().contexts; }

CUctx_st* usable(CUcontext context) {
  insist(context->primary || context->id != 0, "a destroyed context was used");
  return context;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuInit(unsigned /*flags*/) {
  return api(__func__, [](State& state) { state.initialised = true; });
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

// NVRTC asks for the driver's cache by this.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDriverGetVersion(int* version) {
  return api(__func__, [&](State& state) { *version = state.version; });
}

CUresult cuDeviceGetCount(int* count) {
  return api(__func__, [&](State&) { *count = std::ssize(kArchitectures); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return api(__func__, [&](State&) {
    const int architecture = kArchitectures.at(primary_of(device).device);
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = architecture / 10; break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = architecture % 10; break;
      case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = 163 << 10U; break;
      // Triton asks for these, and does not use them for a launch.
      case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
      case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: *value = 32; break;
      default: insist(false, "an unknown attribute");
    }
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return api(__func__, [&](State&) { *device = primary_of(ordinal).device; });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return api(__func__, [&](State& state) { *bytes = state.memory; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return api(__func__, [&](State&) {
    *context = &primary_of(device);
    ++(*context)->retains;
    if ((*context)->id == 0) start(**context);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return api(__func__, [&](State&) {
    insist(primary_of(device).retains > 0, "it was not retained");
    if (--primary_of(device).retains == 0) stop(primary_of(device));
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return api(__func__, [&](State&) { stop(primary_of(device)); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return api(__func__, [&](State&) {
    *flags = 0;
    *active = primary_of(device).id != 0 ? 1 : 0;
  });
}

// As the real driver may, it gives out the handle of a destroyed context again.
#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*parameters*/, unsigned /*flags*/,
                     CUdevice device) {
#else
CUresult cuCtxCreate(CUcontext* context, unsigned /*flags*/, CUdevice device) {
#endif
  return api(__func__, [&](State& state) {
    const auto old = std::ranges::find(state.contexts, 0U, &CUctx_st::id);
    *context = old != state.contexts.end() ? &*old : &state.contexts.emplace_back();
    (*context)->device = primary_of(device).device;
    start(**context);
    stack().push_back(*context);
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return api(__func__, [&](State&) {
    stop(*usable(context));
    if (!stack().empty() && stack().back() == context) stack().pop_back();
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return api(__func__, [&](State&) { *context = stack().empty() ? nullptr : stack().back(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return api(__func__, [&](State&) {
    if (!stack().empty()) stack().pop_back();
    if (context != nullptr) stack().push_back(usable(context));
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return api(__func__, [&](State&) { stack().push_back(usable(context)); });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return api(__func__, [&](State&) {
    insist(!stack().empty(), "no context is current");
    *context = stack().back();
    stack().pop_back();
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return api(__func__, [&](State&) {
    *id = usable(context)->id;
    require(*id != 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return api(__func__, [&](State&) { *device = current_context().device; });
}

CUresult cuCtxSynchronize() {
  return api(__func__, [](State& state) {
    insist(!has_capture(current_context()), "it would break a capture");
    for (CUstream_st& stream : state.streams) {
      if (stream.context_id == current_context().id) finish(end_of(stream));
    }
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
