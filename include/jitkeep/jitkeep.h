#pragma once

#include <jitkeep/array.h>
#include <jitkeep/cache.h>
#include <jitkeep/config.h>
#include <jitkeep/cuda.h>
#include <jitkeep/device.h>
#include <jitkeep/dtype.h>
#include <jitkeep/error.h>
#include <jitkeep/jit.h>
#include <jitkeep/mlir.h>
#include <jitkeep/ops.h>
#include <jitkeep/provenance.h>
#include <jitkeep/runtime.h>
#include <jitkeep/shape.h>
#include <jitkeep/stats.h>
#include <jitkeep/tensor.h>
