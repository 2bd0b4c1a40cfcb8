// Reads a cubin as a driver would, so that what jitkeep learns from the PTX is checked.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace driver_double {

struct Cubin {
  /// False unless it is an ELF file.
  bool read(const void* image);

  std::string bytes;
  int architecture = 0;
  std::map<std::string, std::vector<std::size_t>> parameter_sizes;  ///< Of each kernel.
  std::map<std::string, std::size_t> variable_sizes;
};

}  // namespace driver_double
