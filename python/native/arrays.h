// Arrays between Python and the library, without copies.
#pragma once

#include <optional>

#include <jitkeep/arguments.h>

#include "py_ref.h"

namespace jitkeep::python {

/// An array of Python's as the library sees it.
struct Borrowed {
  Array array;
  nb::object owner;  ///< Keeps its elements alive.
};

/// What `jitkeep.dynamic` gives.
struct DynamicArgument {
  DynamicArray array;
  nb::object owner;
};

inline constexpr const char* kKnownDtypes =
    "use bool, int32, int64, float16, bfloat16, float32 or float64";

enum class Access : std::uint8_t { read, write };

/// Takes NumPy's arrays and scalars, and whatever has DLPack. Gives nothing for any other object.
std::optional<Borrowed> try_borrow(nb::handle object, Access access = Access::read);

/// As above, but any other object is a TypeError.
Borrowed borrow(nb::handle object, Access access = Access::read);

/// A contiguous one, to be written to.
Borrowed borrow_buffer(nb::handle object);

/// A NumPy array, or a DeviceArray. It must own its elements, and be contiguous.
nb::object to_python(Array array);

/// By NumPy's name, such as "float32".
bool is_numpy_scalar(nb::handle object);
bool is_numpy_subclass(nb::handle object);

DType dtype_named(nb::handle name);
const char* numpy_name_of(DType dtype);

Length to_length(nb::handle object);
Dims to_dims(nb::handle lengths);  ///< Of one, or of a sequence.

void define_arrays(nb::module_& module);

}  // namespace jitkeep::python
