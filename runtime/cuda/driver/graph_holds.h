// What a CUDA graph holds. The driver reports a graph's end in a callback that may not call CUDA,
// as the deleter of a user's array would. So the callback only queues the holds.
#pragma once

#include "runtime/cuda/driver/pending_work.h"

namespace jitkeep::gpu {

/// If the driver refuses, they are kept for good: the graph may run at any time.
void give_to_graph(CUgraph_st* graph, Holds holds);

/// For the program's threads.
void release_holds_of_dead_graphs();

}  // namespace jitkeep::gpu
