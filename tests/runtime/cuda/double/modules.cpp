// The API's memory, modules and launches.
#include <bit>
#include <cstring>
#include <utility>

#include "../emulation/grid.h"
#include "state.h"

using namespace driver_double;

namespace {

bool has_room_for(std::size_t bytes) {
  return bytes_in_use(current_context().device) + bytes <= State::get().memory;
}

CUdeviceptr allocate(std::size_t bytes) {
  Allocation& allocation = make(State::get().allocations);
  allocation.bytes.assign(bytes, '\xCD');
  const auto address = reinterpret_cast<CUdeviceptr>(allocation.bytes.data());
  State::get().by_address[address] = &allocation;
  return address;
}

const Allocation& holding(CUdeviceptr address, std::size_t bytes) {
  const Allocation& allocation = in_current_context(allocation_at(address));
  insist(allocation_at(address + bytes - 1) == &allocation, "a copy runs past its allocation");
  return allocation;
}

Work launch_of(CUfunc_st& function, emulation::Triple grid, emulation::Triple block,
               void** parameters) {
  const Cubin& cubin = function.module->cubin;
  Work work{.uses = {function.module}};
  std::vector<std::string> values;
  for (const std::size_t size : cubin.parameter_sizes.at(function.symbol)) {
    const std::string& value =
        values.emplace_back(static_cast<const char*>(parameters[values.size()]), size);
    CUdeviceptr address = 0;
    if (size == sizeof address) std::memcpy(&address, value.data(), size);
    if (Allocation* const allocation = allocation_at(address))
      work.uses.insert(&in_current_context(allocation));
  }
  if (!State::get().find_kernel) return work;
  work.run = [&function, &cubin, grid, block, values]() mutable {
    std::vector<void*> pointers;
    pointers.reserve(values.size());
    for (std::string& value : values) pointers.push_back(value.data());
    const std::string problem = emulation::run_grid(
        State::get().find_kernel(cubin.bytes, function.symbol), grid, block, pointers.data());
    insist(problem.empty(), problem);
  };
  return work;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return api(__func__, [&](State& state) {
    insist_is_safe_for_captures();
    require(bytes > 0, CUDA_ERROR_INVALID_VALUE);
    require(has_room_for(bytes), CUDA_ERROR_OUT_OF_MEMORY);
    *address = allocate(bytes);
    ++state.counts.allocations;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return api(__func__, [&](State& state) {
    Allocation& allocation = in_current_context(state.by_address.at(address));
    insist_is_unused(allocation);
    state.by_address.erase(address);
    allocation.destroyed = true;
    allocation.bytes = std::vector<char>();
    ++state.counts.frees;
  });
}

CUresult cuMemGetInfo(size_t* unused, size_t* total) {
  return api(__func__, [&](State& state) {
    *total = state.memory;
    *unused = *total - bytes_in_use(current_context().device);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return api(__func__, [&](State&) {
    const std::string staged(static_cast<const char*>(from), bytes);
    enqueue(stream_for(stream),
            {.run = [to, staged] { staged.copy(std::bit_cast<char*>(to), staged.size()); },
             .uses = {&holding(to, bytes)}});
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return api(__func__, [&](State&) {
    enqueue(stream_for(stream),
            {.run = [=] { std::memcpy(to, std::bit_cast<const void*>(from), bytes); },
             .uses = {&holding(from, bytes)}});
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return api(__func__, [&](State&) {
    enqueue(stream_for(stream), {.run =
                                     [=] {
                                       std::memcpy(std::bit_cast<void*>(to),
                                                   std::bit_cast<const void*>(from), bytes);
                                     },
                                 .uses = {&holding(to, bytes), &holding(from, bytes)}});
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  return api(__func__, [&](State&) {
    insist(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "an unknown attribute");
    const Allocation* const allocation = allocation_at(address);
    require(allocation != nullptr && allocation->is_alive(), CUDA_ERROR_INVALID_VALUE);
    *static_cast<int*>(value) = allocation->context->device;
  });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return api(__func__, [&](State& state) {
    insist_is_safe_for_captures();
    insist(state.version >= 12030 || !has_capture(current_context()),
           "before CUDA 12.3, it would break a capture");
    require(state.version >= CUDA_VERSION || state.loads_any_code, CUDA_ERROR_INVALID_IMAGE);
    Cubin cubin;
    insist(cubin.read(image), "the double takes only cubins");
    require(cubin.architecture == kArchitectures.at(current_context().device),
            CUDA_ERROR_NO_BINARY_FOR_GPU);
    const bool fits = has_room_for(cubin.bytes.size());
    ++(fits ? state.counts.loads : state.counts.failed_loads);
    require(fits, CUDA_ERROR_OUT_OF_MEMORY);
    *module = &make(state.modules);
    (*module)->cubin = std::move(cubin);
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return api(__func__, [&](State& state) {
    insist_is_unused(in_current_context(module));
    module->destroyed = true;
    for (const auto& [name, address] : module->variables) allocation_at(address)->destroyed = true;
    ++state.counts.unloads;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* symbol) {
  return api(__func__, [&](State&) {
    require(in_current_context(module).cubin.parameter_sizes.contains(symbol),
            CUDA_ERROR_NOT_FOUND);
    *function = &module->functions.try_emplace(symbol, CUfunc_st{module, symbol}).first->second;
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module,
                           const char* symbol) {
  return api(__func__, [&](State&) {
    require(in_current_context(module).cubin.variable_sizes.contains(symbol), CUDA_ERROR_NOT_FOUND);
    *bytes = module->cubin.variable_sizes[symbol];
    if (!module->variables.contains(symbol)) module->variables[symbol] = allocate(*bytes);
    *address = module->variables[symbol];
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return api(__func__, [&](State&) {
    in_current_context(function->module);
    switch (attribute) {
      case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        *value = function->most_shared_bytes;
        break;
      case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = 1024; break;
      case CU_FUNC_ATTRIBUTE_NUM_REGS:
      case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = 0; break;
      default: insist(false, "an unknown attribute");
    }
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return api(__func__, [&](State&) {
    insist(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "an unknown attribute");
    in_current_context(function->module);
    require(value <= 163 << 10U, CUDA_ERROR_INVALID_VALUE);
    function->most_shared_bytes = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned x, unsigned y, unsigned z, unsigned shared_bytes, CUstream stream,
                        void** parameters, void** /*extra*/) {
  return api(__func__, [&](State&) {
    in_current_context(function->module);
    require(grid_x > 0 && grid_y > 0 && grid_z > 0 && x * y * z > 0 && x * y * z <= 1024 &&
                std::cmp_less_equal(shared_bytes, function->most_shared_bytes),
            CUDA_ERROR_INVALID_VALUE);
    enqueue(in_current_context(&stream_for(stream)),
            launch_of(*function, {grid_x, grid_y, grid_z}, {x, y, z}, parameters));
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void** extra) {
  return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                        config->blockDimX, config->blockDimY, config->blockDimZ,
                        config->sharedMemBytes, config->hStream, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned x, unsigned y, unsigned z,
                                   unsigned shared_bytes, CUstream stream, void** parameters) {
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream, parameters,
                        nullptr);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
