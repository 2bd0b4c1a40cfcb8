#include "jit/cuda/gpu_code.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "support/text/text.h"

namespace jitkeep {
namespace {

ByteView bytes_from(ByteView bytes, std::uint64_t offset) {
  return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()));
}

struct CubinSection {
  std::string_view text_at(std::uint64_t offset) const {
    const ByteView rest = bytes_from(content, offset);
    return rest.substr(0, rest.find('\0'));
  }

  Elf64_Shdr header;
  ByteView content;
  std::string_view name{};
};

/// None for PTX.
std::vector<CubinSection> sections_of(ByteView code) {
  std::vector<CubinSection> sections;
  if (!code.starts_with(ELFMAG)) return sections;
  const auto elf = read_raw<Elf64_Ehdr>(code);
  for (std::uint64_t index = 0; index < elf.e_shnum; ++index) {
    const auto header = read_raw<Elf64_Shdr>(code, elf.e_shoff + index * elf.e_shentsize);
    sections.push_back({header, bytes_from(code, header.sh_offset).substr(0, header.sh_size)});
  }
  if (elf.e_shstrndx >= sections.size()) return {};
  for (CubinSection& section : sections)
    section.name = sections[elf.e_shstrndx].text_at(section.header.sh_name);
  return sections;
}

/// NVRTC makes variables of string literals, of its own tables, and of the toolkit's constants.
bool is_of_the_source(std::string_view symbol) {
  constexpr auto kGenerated =
      std::to_array<std::string_view>({"$str", "__unnamed_", "__cudart_", "__const_", "_ZTV"});
  constexpr auto kToolkitNamespaces =
      std::to_array<std::string_view>({"4cuda3std", "4cuda3ptx", "4cuda3__4", "15__cccl_internal",
                                       "3cub", "6thrust", "18cooperative_groups"});
  const auto starts_it = [&](std::string_view prefix) { return symbol.starts_with(prefix); };
  if (!symbol.starts_with("_ZN")) return std::ranges::none_of(kGenerated, starts_it);

  symbol.remove_prefix(3);
  std::size_t length = 0;
  const std::string_view outermost(std::from_chars(symbol.begin(), symbol.end(), length).ptr,
                                   symbol.end());
  if (outermost.starts_with("_INTERNAL_")) symbol = bytes_from(outermost, length);
  return std::ranges::none_of(kToolkitNamespaces, starts_it);
}

struct CubinSymbol {
  std::string_view name;
  std::string_view section;
  bool is_function;
};

/// Those that it defines.
std::vector<CubinSymbol> symbols_of(ByteView cubin) {
  const std::vector<CubinSection> sections = sections_of(cubin);
  std::vector<CubinSymbol> symbols;
  for (const CubinSection& table : sections) {
    if (table.header.sh_type != SHT_SYMTAB || table.header.sh_link >= sections.size()) continue;
    for (std::size_t at = 0; at < table.content.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = read_raw<Elf64_Sym>(table.content, at);
      if (symbol.st_size == 0 || symbol.st_shndx >= sections.size()) continue;
      symbols.push_back({.name = sections[table.header.sh_link].text_at(symbol.st_name),
                         .section = sections[symbol.st_shndx].name,
                         .is_function = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC});
    }
  }
  return symbols;
}

bool is_variable(const CubinSymbol& symbol) {
  // Bank 3 of constant memory is the program's; the others are the compiler's.
  return (symbol.section.starts_with(".nv.global") || symbol.section == ".nv.constant3") &&
         is_of_the_source(symbol.name);
}

/// Such as ".global .align 4 .b8 table[8] = {1};".
bool declares_a_variable(std::string_view line) {
  if (!line.starts_with('.')) return false;
  const std::vector<std::string_view> words =
      split(trimmed(line.substr(0, line.find_first_of("[=;"))), ' ');
  const auto space = std::ranges::find_if(words, [](std::string_view word) {
    return word != ".visible" && word != ".weak" && word != ".common";
  });
  return space != words.end() && (*space == ".global" || *space == ".const") &&
         is_of_the_source(words.back());
}

}  // namespace

ByteCount loaded_size(ByteView cubin_or_ptx) {
  std::uint64_t size = cubin_or_ptx.size();
  for (const auto& [header, content, name] : sections_of(cubin_or_ptx)) {
    if (header.sh_type == SHT_NOBITS && name.starts_with(".nv.global")) size += header.sh_size;
  }
  return {round_up(size, 4096)};
}

bool has_variables(ByteView cubin_or_ptx) {
  if (cubin_or_ptx.starts_with(ELFMAG))
    return std::ranges::any_of(symbols_of(cubin_or_ptx), is_variable);
  return std::ranges::any_of(split(cubin_or_ptx, '\n'), declares_a_variable, trimmed);
}

std::vector<std::string_view> function_symbols(ByteView cubin) {
  std::vector<std::string_view> names;
  for (const CubinSymbol& symbol : symbols_of(cubin)) {
    if (symbol.is_function) names.push_back(symbol.name);
  }
  return names;
}

std::optional<std::string_view> target_of_ptx(ByteView cubin_or_ptx) {
  constexpr std::string_view kDirective = "\n.target ";
  if (cubin_or_ptx.starts_with(ELFMAG)) return std::nullopt;
  const std::size_t at = cubin_or_ptx.find(kDirective);
  if (at == ByteView::npos) return std::nullopt;
  const std::string_view rest = cubin_or_ptx.substr(at + kDirective.size());
  return rest.substr(0, rest.find_first_of(",\n"));
}

}  // namespace jitkeep
