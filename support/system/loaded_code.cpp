#include "support/system/loaded_code.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "support/encoding/codec.h"
#include "support/system/build_id.h"

namespace jitkeep {
namespace {

const link_map* binary_at(const void* address) {
  Dl_info info{};
  void* binary = nullptr;
  dladdr1(address, &info, &binary, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(binary);
}

/// From memory, as the file may have been built again since it was loaded.
std::optional<std::string> loaded_build_id(const link_map& binary) {
  Dl_info info{};
  dladdr(binary.l_ld, &info);
  const auto* const base = static_cast<const char*>(info.dli_fbase);
  const auto& elf = *reinterpret_cast<const Elf64_Ehdr*>(base);
  const auto* const segments = reinterpret_cast<const Elf64_Phdr*>(base + elf.e_phoff);
  for (const Elf64_Phdr& segment : std::span(segments, elf.e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const ByteView notes(std::bit_cast<const char*>(binary.l_addr + segment.p_vaddr),
                         segment.p_filesz);
    if (auto id = build_id_in(notes, segment.p_align)) return id;
  }
  return build_id(*binary.l_name == '\0' ? "/proc/self/exe" : binary.l_name);
}

std::vector<const link_map*> needed_by(const link_map& binary) {
  std::vector<std::uint64_t> names;
  std::uint64_t strings = 0;
  for (const Elf64_Dyn* entry = binary.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED) names.push_back(entry->d_un.d_val);
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
  }
  if (strings < binary.l_addr) strings += binary.l_addr;  // A read-only table is not relocated.

  std::vector<const link_map*> needed;
  for (const std::uint64_t name : names) {
    void* const handle =
        dlopen(std::bit_cast<const char*>(strings + name), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&needed.emplace_back()));
    dlclose(handle);
  }
  return needed;
}

}  // namespace

std::optional<Digest> identify_loaded_code(const void* address) {
  const link_map* const first = binary_at(address);
  if (first == nullptr) return std::nullopt;
  const link_map* const own = binary_at(reinterpret_cast<const void*>(&binary_at));

  Bytes identity = encode(std::bit_cast<std::uintptr_t>(address) - first->l_addr);
  std::vector binaries{first};
  for (std::size_t done = 0; done < binaries.size(); ++done) {
    const std::optional<std::string> id = loaded_build_id(*binaries[done]);
    if (!id) return std::nullopt;
    identity += encode(*id);
    for (const link_map* const needed : needed_by(*binaries[done])) {
      if (needed != own && std::ranges::count(binaries, needed) == 0) binaries.push_back(needed);
    }
  }
  return digest_of(identity);
}

}  // namespace jitkeep
