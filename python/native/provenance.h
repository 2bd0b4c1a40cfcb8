#pragma once

#include <jitkeep/jitkeep.h>

#include "text.h"

namespace jitkeep::python {

/// The fields of a jitkeep.Provenance.
inline nb::tuple to_tuple(const Provenance& provenance) {
  return nb::make_tuple(to_str(provenance.digest), to_str(provenance.target),
                        to_str(name_of(provenance.origin)));
}

}  // namespace jitkeep::python
