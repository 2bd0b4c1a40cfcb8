#include "process_memory.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "support/encoding/codec.h"
#include "support/encoding/digest.h"
#include "support/system/machine.h"
#include "support/text/text.h"

namespace jitkeep::cachectl {
namespace {

/// A block starts with two words. The second is its size, and that one's lowest bit says whether
/// the block before it is in use. Nothing if the heap changed under the walk.
std::optional<ByteCount> walk_heap(const UniqueFd& memory, std::uint64_t start, std::uint64_t end) {
  constexpr std::uint64_t kHeader = 16;
  constexpr std::uint64_t kWindow = 16 << 10;
  constexpr std::uint64_t kPage = 4096;
  ByteCount free;
  Bytes window;
  std::uint64_t window_start = 0;
  for (std::uint64_t at = start, previous = 0;;) {
    if (at + kHeader > window_start + window.size()) {
      window = read_at(memory, window_start = at, kWindow);
      if (window.size() < kHeader) return at % kPage == 0 ? std::optional(free) : std::nullopt;
    }
    const auto word = read_raw<std::uint64_t>(window, at - window_start + sizeof(std::uint64_t));
    const std::uint64_t size = word & ~std::uint64_t{7};
    if (size < 2 * kHeader || size % kHeader != 0) return std::nullopt;
    if (word % 2 == 0) free += ByteCount{previous};
    // The heap may have grown meanwhile. A huge size is stray data, where a block has been reused.
    if (at + size >= end) return size < 2 * (end - start) ? std::optional(free) : std::nullopt;
    at += size;
    previous = size;
  }
}

}  // namespace

ProcessMemory::ProcessMemory(pid_t pid) : pid_(pid) {
  const Bytes table = proc_file(pid, "maps");
  // start-end permissions offset device inode path
  for (const std::string_view line : split(table, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 5) continue;
    Mapping& mapping = mappings_.emplace_back();
    const char* const dash = std::from_chars(line.begin(), line.end(), mapping.start, 16).ptr;
    std::from_chars(dash + 1, line.end(), mapping.end, 16);
    mapping.permissions = fields[1];
    mapping.path = trimmed({fields[4].end(), line.end()});
  }
}

bool ProcessMemory::has_mapped(std::string_view part_of_path) const {
  return std::ranges::any_of(mappings_, [&](const Mapping& mapping) {
    return mapping.path.find(part_of_path) != std::string::npos;
  });
}

GeneratedCode ProcessMemory::generated_code() const {
  GeneratedCode code;
  for (const auto& [start, end, permissions, path] : mappings_) {
    if (!path.empty() || !permissions.ends_with("xp")) continue;
    code = {code.mappings + 1, code.size + ByteCount{end - start},
            hash_of(encode(code.layout, start, end))};
  }
  return code;
}

std::optional<ByteCount> ProcessMemory::free_heap() const {
  constexpr int kAttempts = 5;
  const auto is_heap = [](const Mapping& mapping) { return mapping.path == "[heap]"; };
  const auto first = std::ranges::find_if(mappings_, is_heap);
  const UniqueFd memory = open_memory();
  if (!memory || first == mappings_.end()) return std::nullopt;
  const std::uint64_t end = std::prev(std::find_if_not(first, mappings_.end(), is_heap))->end;
  std::optional<ByteCount> free;
  for (int attempt = 0; attempt < kAttempts && !free; ++attempt)
    free = walk_heap(memory, first->start, end);
  return free;
}

std::optional<std::uint64_t> ProcessMemory::count(std::string_view text) const {
  constexpr std::uint64_t kPart = 1 << 20;
  constexpr std::uint64_t kLargest = 4ULL << 30U;  // A larger mapping is an array, or a GPU's.
  const UniqueFd memory = open_memory();
  if (!memory) return std::nullopt;
  std::uint64_t found = 0;
  for (const auto& [start, end, permissions, path] : mappings_) {
    const bool is_heap = path == "[heap]" || (path.empty() && end - start < kLargest);
    for (std::uint64_t at = start; is_heap && permissions == "rw-p" && at < end; at += kPart) {
      const Bytes part = read_at(memory, at, std::min(kPart, end - at));
      for (std::size_t next = 0; (next = part.find(text, next)) != Bytes::npos; ++next) ++found;
    }
  }
  return found;
}

UniqueFd ProcessMemory::open_memory() const {
  return UniqueFd(open(fmt::format("/proc/{}/mem", pid_).c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace jitkeep::cachectl
