#include "py_ref.h"

#include <malloc.h>
#include <semaphore.h>

#include <atomic>
#include <utility>

#include <jitkeep/detail/foreign.h>

#include "gil_scope.h"

namespace jitkeep::python {
namespace {

struct Dropped {
  PyObject* object;
  std::size_t bytes;
  Dropped* next = nullptr;
};

constinit std::atomic<Dropped*> dropped = nullptr;
sem_t drops_began;
std::size_t released_bytes = 0;  ///< Guarded by the GIL.

void drop(Dropped* one) {
  Dropped* first = dropped.load();
  do {
    one->next = first;
  } while (!dropped.compare_exchange_weak(first, one));
  if (first == nullptr) sem_post(&drops_began);
}

}  // namespace

PyRef to_ref(nb::object object, std::size_t bytes) {
  const std::shared_ptr<Dropped> owner(new Dropped{object.ptr(), bytes}, drop);
  return {owner, object.release().ptr()};
}

void release_dropped() {
  if (dropped.load(std::memory_order_relaxed) == nullptr) return;
  for (Dropped* next = dropped.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Dropped> one(std::exchange(next, next->next));
    unless_exiting([&] { Py_DECREF(one->object); });
    released_bytes += one->bytes;
  }
}

void define_releasing(nb::module_& module) {
  sem_init(&drops_began, 0, 0);
  module.def("become_release_thread", [] { detail::become_background_thread("jitkeep-release"); });
  module.def("wait_for_drops", [] {
    PyThreadState* const saved = PyEval_SaveThread();
    sem_wait(&drops_began);
    unless_exiting([saved] { PyEval_RestoreThread(saved); });
  });
  module.def("release_drops", [] {
    release_dropped();
    return std::exchange(released_bytes, 0);
  });
  module.def("return_free_memory", [] { malloc_trim(0); }, kWithoutGil);
}

}  // namespace jitkeep::python
