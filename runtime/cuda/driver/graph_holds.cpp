#include "runtime/cuda/driver/graph_holds.h"

#include <atomic>
#include <memory>
#include <utility>

namespace jitkeep::gpu {
namespace {

struct GraphHolds {
  Holds holds;
  GraphHolds* next = nullptr;
};

// With no lock, as the callback may not block either.
constinit std::atomic<GraphHolds*> of_dead_graphs = nullptr;

void on_end_of_graph(void* held) {
  auto* const node = static_cast<GraphHolds*>(held);
  node->next = of_dead_graphs.load();
  while (!of_dead_graphs.compare_exchange_weak(node->next, node)) {
  }
}

}  // namespace

void give_to_graph(CUgraph_st* graph, Holds holds) {
  CUuserObject_st* object = nullptr;
  driver().create_user_object(&object, new GraphHolds{std::move(holds)}, on_end_of_graph, 1,
                              kNoDestructorSync);
  driver().give_to_graph(graph, object, 1, kMoveUserObject);
}

void release_holds_of_dead_graphs() {
  if (of_dead_graphs.load(std::memory_order_relaxed) == nullptr) return;
  std::unique_ptr<GraphHolds> node(of_dead_graphs.exchange(nullptr));
  while (node) node.reset(node->next);
}

}  // namespace jitkeep::gpu
