#include "cubin.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace driver_double {
namespace {

template <class T>
T at(const char* place) {
  T value{};
  std::memcpy(&value, place, sizeof value);
  return value;
}

/// A kernel's attributes are records of `format[1] name[1] value[2]`. In one format, the value is
/// the size of the data that follows.
std::vector<std::size_t> parameters_in(std::string_view attributes) {
  constexpr char kWithData = 4;
  constexpr char kParameter = 0x17;  // index[4] ordinal[2] offset[2] flags[4], the size from bit 18
  std::vector<std::size_t> sizes;
  for (const char* record = attributes.begin(); record < attributes.end();) {
    if (record[0] == kWithData && record[1] == kParameter) {
      const std::size_t ordinal = at<std::uint16_t>(record + 8);
      sizes.resize(std::max(sizes.size(), ordinal + 1));
      sizes[ordinal] = at<std::uint32_t>(record + 12) >> 18U;
    }
    record += 4 + (record[0] == kWithData ? at<std::uint16_t>(record + 2) : 0);
  }
  return sizes;
}

}  // namespace

bool Cubin::read(const void* image) {
  const auto* const start = static_cast<const char*>(image);
  if (std::strncmp(start, ELFMAG, SELFMAG) != 0) return false;
  const auto elf = at<Elf64_Ehdr>(start);
  bytes.assign(start, std::max(elf.e_shoff + std::size_t{elf.e_shnum} * elf.e_shentsize,
                               elf.e_phoff + std::size_t{elf.e_phnum} * elf.e_phentsize));
  architecture =
      static_cast<int>((elf.e_ident[EI_ABIVERSION] >= 8 ? elf.e_flags >> 8U : elf.e_flags) & 0xFFU);

  const auto section = [&](std::size_t index) {
    return at<Elf64_Shdr>(start + elf.e_shoff + index * elf.e_shentsize);
  };
  const auto name_of = [&](const Elf64_Shdr& header) {
    return std::string_view(start + section(elf.e_shstrndx).sh_offset + header.sh_name);
  };
  constexpr std::string_view kKernelInfo = ".nv.info.";
  for (std::size_t index = 0; index < elf.e_shnum; ++index) {
    const Elf64_Shdr header = section(index);
    if (const std::string_view name = name_of(header); name.starts_with(kKernelInfo)) {
      parameter_sizes[std::string(name.substr(kKernelInfo.size()))] =
          parameters_in({start + header.sh_offset, header.sh_size});
    }
    for (std::size_t offset = 0; header.sh_type == SHT_SYMTAB && offset < header.sh_size;
         offset += sizeof(Elf64_Sym)) {
      const auto symbol = at<Elf64_Sym>(start + header.sh_offset + offset);
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC || symbol.st_size == 0) continue;
      variable_sizes[start + section(header.sh_link).sh_offset + symbol.st_name] = symbol.st_size;
    }
  }
  return true;
}

}  // namespace driver_double
