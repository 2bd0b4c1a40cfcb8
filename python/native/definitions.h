// The parts of jitkeep._core that have no header of their own. _core.pyi lists what they define.
#pragma once

#include "py_ref.h"

namespace jitkeep::python {

void define_function(nb::module_& module);
void define_tracing(nb::module_& module);
void define_entries(nb::module_& module);
void define_mlir(nb::module_& module);
void define_cuda(nb::module_& module);

}  // namespace jitkeep::python
