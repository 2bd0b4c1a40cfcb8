#include "support/system/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>

#include "support/encoding/digest.h"
#include "support/files/file.h"

namespace jitkeep {
namespace {

constexpr std::uint64_t kMostNotes = 1 << 20;

}  // namespace

std::optional<std::string> build_id_in(ByteView notes, std::uint64_t segment_alignment) {
  const std::uint64_t alignment = segment_alignment == 8 ? 8 : 4;
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const auto note = read_raw<Elf64_Nhdr>(notes);
    const std::uint64_t content = round_up(sizeof note + note.n_namesz, alignment);
    if (content > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note, 3) == ELF_NOTE_GNU)
      return to_hex(notes.substr(content, std::min(note.n_descsz, 64U)));
    notes.remove_prefix(std::min(round_up(content + note.n_descsz, alignment), notes.size()));
  }
  return std::nullopt;
}

std::optional<std::string> build_id(const std::filesystem::path& program) {
  const UniqueFd file(open(program.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  if (read_at(file, 0, SELFMAG) == ELFMAG) {
    const auto elf = read_raw<Elf64_Ehdr>(read_at(file, 0, sizeof(Elf64_Ehdr)));
    for (std::uint64_t i = 0; i < elf.e_phnum; ++i) {
      const auto segment = read_raw<Elf64_Phdr>(
          read_at(file, elf.e_phoff + i * elf.e_phentsize, sizeof(Elf64_Phdr)));
      if (segment.p_type != PT_NOTE) continue;
      const Bytes notes = read_at(file, segment.p_offset, std::min(segment.p_filesz, kMostNotes));
      if (auto id = build_id_in(notes, segment.p_align)) return id;
    }
  }
  const auto content = read_file(program);
  return content ? std::optional(to_hex(digest_of(*content))) : std::nullopt;
}

}  // namespace jitkeep
