// For the tests that run only on the double.
#pragma once

#include "double/controls.h"
#include "fixture.h"

namespace jitkeep::test {

using driver_double::counts;

class Strict : public Gpu {
 protected:
  /// Launches and finishes a kernel of its own, and lets go of it.
  void leave_an_idle_module() {
    adder(runtime, 1).kernel("add").launch({}, x);
    cuda::synchronize();
  }

  void TearDown() override {
    x = Array();
    Gpu::TearDown();
  }

  Runtime runtime = make_runtime();
  Array x = zeros();
};

}  // namespace jitkeep::test
