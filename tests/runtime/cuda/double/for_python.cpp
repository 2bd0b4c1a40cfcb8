// What Triton links against beyond the rest of the double, and the controls that its tests need.
#include <iostream>

#include "state.h"

using namespace driver_double;

namespace {

CUresult refuse(const char* function) {
  return api(function, [](State&) { insist(false, "the double does not have it"); });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
CUresult cuCtxGetLimit(size_t*, CUlimit) { return refuse(__func__); }
CUresult cuCtxSetLimit(CUlimit, size_t) { return refuse(__func__); }
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return refuse(__func__); }
CUresult cuPointerGetAttributes(unsigned, CUpointer_attribute*, void**, CUdeviceptr) {
  return refuse(__func__);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)

extern "C" std::size_t double_loaded_modules() { return counts().modules; }

extern "C" void double_run_callbacks() { run_callbacks(); }

extern "C" void double_set_version(int version) { set_version(version, /*loads_any_code=*/true); }

extern "C" std::size_t double_print_complaints() {
  const std::vector<std::string> complaints = take_complaints();
  for (const std::string& complaint : complaints) std::cerr << complaint << '\n';
  return complaints.size();
}
