// What can be read from a cubin, or from PTX.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace jitkeep {

/// An estimate, as the driver has no way to ask: the image and its zeroed variables, in pages.
ByteCount loaded_size(ByteView cubin_or_ptx);

/// Whether a loaded module has state: `__device__`, `__constant__`, `__managed__` or static
/// variables of the source's own. The code does not tell which are const, so those count too.
bool has_variables(ByteView cubin_or_ptx);

/// Of the functions that a cubin defines. They point into it.
std::vector<std::string_view> function_symbols(ByteView cubin);

/// "sm_80", also for compute_80. Nothing for a cubin.
std::optional<std::string_view> target_of_ptx(ByteView cubin_or_ptx);

}  // namespace jitkeep
