// The tests of this folder run on whichever driver their program has: the strict double, or a real
// one. They use only jitkeep's public API and cuda.h.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "helpers/arrays.h"
#include "support/files/temporary_directory.h"

/// Calls the driver, which is not linked, and expects success. The name is cuda.h's, after its
/// macros.
#define JITKEEP_CU(function, ...) JITKEEP_CU_EXPANDED(function, __VA_ARGS__)
#define JITKEEP_CU_EXPANDED(function, ...)                                                        \
  EXPECT_EQ(reinterpret_cast<decltype(&(function))>(::jitkeep::test::driver_function(#function))( \
                __VA_ARGS__),                                                                     \
            CUDA_SUCCESS)

namespace jitkeep::test {

inline void* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return dlsym(library, name);
}

// Each test program defines these two.
void start_using_driver(const std::filesystem::path& cache);
std::vector<std::string> stop_using_driver();  ///< Gives its complaints.

/// A non-blocking stream, unless it is asked to block.
class OwnedStream {
 public:
  explicit OwnedStream(unsigned flags = CU_STREAM_NON_BLOCKING) {
    JITKEEP_CU(cuStreamCreate, &stream_, flags);
  }
  OwnedStream(const OwnedStream&) = delete;
  OwnedStream& operator=(const OwnedStream&) = delete;
  ~OwnedStream() { JITKEEP_CU(cuStreamDestroy, stream_); }

  operator CUstream() const { return stream_; }

 private:
  CUstream stream_ = nullptr;
};

/// What an action does on a stream, ready to be run again.
class CapturedGraph {
 public:
  CapturedGraph(CUstream stream, const std::function<void()>& action) {
    CUgraph graph = nullptr;
    JITKEEP_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    action();
    JITKEEP_CU(cuStreamEndCapture, stream, &graph);
    JITKEEP_CU(cuGraphInstantiate, &executable_, graph, 0);
    JITKEEP_CU(cuGraphDestroy, graph);
  }
  CapturedGraph(const CapturedGraph&) = delete;
  CapturedGraph& operator=(const CapturedGraph&) = delete;
  ~CapturedGraph() { JITKEEP_CU(cuGraphExecDestroy, executable_); }

  void launch(CUstream stream) const { JITKEEP_CU(cuGraphLaunch, executable_, stream); }

 private:
  CUgraphExec executable_ = nullptr;
};

/// Starts with device 0's primary context current, as a program that uses CUDA's runtime would.
class Gpu : public testing::Test {
 public:
  /// False if there is no GPU.
  static bool start(const std::filesystem::path& cache) {
    if (cuda::device_count() == 0) return false;
    start_using_driver(cache);
    make_primary_current();
    return true;
  }

  static void stop() {
    make_primary_current();
    JITKEEP_CU(cuCtxSynchronize);
    EXPECT_THAT(stop_using_driver(), testing::IsEmpty());
  }

 protected:
  void SetUp() override {
    if (!start(cache_.path())) GTEST_SKIP() << "there is no GPU here, so nothing ran on one";
  }

  void TearDown() override {
    if (!IsSkipped()) stop();
  }

  static void make_primary_current() {
    CUcontext primary = nullptr;
    JITKEEP_CU(cuDevicePrimaryCtxRetain, &primary, 0);
    JITKEEP_CU(cuCtxSetCurrent, primary);
  }

  /// It becomes current.
  static CUcontext create_context() {
    CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
    JITKEEP_CU(cuCtxCreate, &context, nullptr, 0, 0);
#else
    JITKEEP_CU(cuCtxCreate, &context, 0, 0);
#endif
    return context;
  }

  Runtime make_runtime(Config config = {}) const {
    config.directory = cache_.path();
    return Runtime(config);
  }

  /// Kernel number n adds n to each of the first 32 elements.
  static cuda::Program adder(const Runtime& runtime, int n) {
    return {
        runtime,
        {.code = "__global__ void add(int* x) { x[threadIdx.x] += " + std::to_string(n) + "; }"}};
  }

  /// Compiled ahead, so that the double builds them for the host in one go.
  static std::vector<cuda::Kernel> adders(const Runtime& runtime, int count) {
    std::vector<cuda::Kernel> kernels;
    for (int n = 1; n <= count; ++n) {
      adder(runtime, n).compile();
      kernels.push_back(adder(runtime, n).kernel("add"));
    }
    return kernels;
  }

  static Array zeros() { return cuda::to_device(Array::copy_of(std::vector<int>(32), {32})); }
  static int first_of(const Array& array) { return array.to_vector<int>().at(0); }

 private:
  TemporaryDirectory cache_;
};

}  // namespace jitkeep::test
