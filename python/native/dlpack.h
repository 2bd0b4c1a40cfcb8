#pragma once

#include "arrays.h"

namespace jitkeep::python {

Borrowed borrow_by_dlpack(nb::handle object, Access access);

/// An object with `__dlpack__`, over an array on a GPU that `owner` holds.
nb::object offer_by_dlpack(const Array& array, nb::handle owner);

}  // namespace jitkeep::python
