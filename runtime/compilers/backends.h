#pragma once

#include "runtime/compilers/compilers.h"
#include "runtime/cpu/code_arena.h"
#include "runtime/cuda/device_tiers.h"
#include "runtime/cuda/source/lookup_index.h"

namespace jitkeep {

/// What kernels are compiled with and loaded into. It must outlive them.
struct Backends {
  explicit Backends(const Settings& given)
      : settings(given),
        compilers(given),
        devices({.limits = {.bytes = given.device_limit()},
                 .policy = given.policy(),
                 .log = given.log()},
                given.device_limit_percent()) {}

  const Settings& settings;
  Compilers compilers;
  CodeArena arena;
  gpu::DeviceTiers devices;
  gpu::LookupIndex lookups;
};

}  // namespace jitkeep
