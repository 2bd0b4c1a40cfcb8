#pragma once

#include "arrays.h"

namespace jitkeep::python {

Borrowed borrow_by_dlpack(nb::handle object, Access access);

/// `__dlpack__` of an array on a GPU.
nb::object export_by_dlpack(const Array& array, const nb::kwargs& options);

}  // namespace jitkeep::python
