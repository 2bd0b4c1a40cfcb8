// Python objects in the cache. Any thread may drop one, and most must never wait for the GIL: its
// holder may be waiting for them, in fork or exit. So a drop only queues the object.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <memory>

namespace jitkeep::python {

namespace nb = nanobind;

using PyRef = std::shared_ptr<const void>;

/// `bytes` is what its release will free.
PyRef to_ref(nb::object object, std::size_t bytes = 0);

inline nb::handle from_ref(const void* ref) {
  return static_cast<PyObject*>(const_cast<void*>(ref));
}

/// Needs the GIL.
void release_dropped();

void define_releasing(nb::module_& module);

}  // namespace jitkeep::python
