#include "support/system/build_id.h"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "support/encoding/digest.h"
#include "support/files/file.h"

namespace jitkeep {
namespace {

constexpr std::uint64_t kMostNotes = 1 << 20;

/// Bytes beyond the end read as zeros.
template <class Header>
Header read_header(const UniqueFd& file, std::uint64_t offset) {
  Header header{};
  const Bytes bytes = read_at(file, offset, sizeof header);
  std::memcpy(&header, bytes.data(), bytes.size());
  return header;
}

}  // namespace

std::optional<std::string> build_id_in(ByteView notes, std::uint64_t segment_alignment) {
  const std::uint64_t alignment = segment_alignment == 8 ? 8 : 4;
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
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
    const auto elf = read_header<Elf64_Ehdr>(file, 0);
    for (std::uint64_t i = 0; i < elf.e_phnum; ++i) {
      const auto segment = read_header<Elf64_Phdr>(file, elf.e_phoff + (i * elf.e_phentsize));
      if (segment.p_type != PT_NOTE) continue;
      const Bytes notes = read_at(file, segment.p_offset, std::min(segment.p_filesz, kMostNotes));
      if (auto id = build_id_in(notes, segment.p_align)) return id;
    }
  }
  const auto content = read_file(program);
  return content ? std::optional(to_hex(digest_of(*content))) : std::nullopt;
}

}  // namespace jitkeep
