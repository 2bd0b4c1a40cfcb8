#include "support/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "support/digest.h"
#include "support/file.h"

namespace jitkeep {
namespace {

/// Bytes beyond the end read as zeros.
template <class Header>
Header read_header(const UniqueFd& file, std::uint64_t offset) {
  Header header{};
  const Bytes bytes = read_at(file, offset, sizeof header);
  std::memcpy(&header, bytes.data(), bytes.size());
  return header;
}

std::optional<Bytes> find_build_id(const UniqueFd& file, const Elf64_Phdr& notes) {
  const std::uint64_t alignment = notes.p_align == 8 ? 8 : 4;
  for (std::uint64_t at = notes.p_offset; at < notes.p_offset + notes.p_filesz;) {
    const auto note = read_header<Elf64_Nhdr>(file, at);
    if (note.n_namesz == 0) break;
    const std::uint64_t name = at + sizeof note;
    const std::uint64_t content = round_up(name + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID && read_at(file, name, 3) == ELF_NOTE_GNU) {
      return read_at(file, content, std::min(note.n_descsz, 64U));
    }
    at = round_up(content + note.n_descsz, alignment);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> build_id(const std::filesystem::path& program) {
  const UniqueFd file(open(program.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  if (read_at(file, 0, SELFMAG) == ELFMAG) {
    const auto elf = read_header<Elf64_Ehdr>(file, 0);
    for (std::uint64_t i = 0; i < elf.e_phnum; ++i) {
      const auto segment = read_header<Elf64_Phdr>(file, elf.e_phoff + (i * elf.e_phentsize));
      if (segment.p_type != PT_NOTE) continue;
      if (const auto id = find_build_id(file, segment)) return to_hex(*id);
    }
  }
  const auto content = read_file(program);
  return content ? std::optional(to_hex(digest_of(*content))) : std::nullopt;
}

}  // namespace jitkeep
