// What the store keeps for one entry. docs/formats.md describes each record.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "cache/key.h"
#include "support/encoding/rope.h"
#include "support/encoding/seal.h"
#include "support/time.h"

namespace jitkeep {

/// All that a hit needs. The client seals and checks it, so the checksum covers the whole way.
struct Artifact {
  static constexpr Format kFormat{.magic = "JKAR", .version = 1};

  EntryId id;
  Duration compile_time{};
  Bytes payload;

  static auto fields(auto& self) { return std::tie(self.id, self.compile_time, self.payload); }
};

/// The same bytes as `seal_record` gives, with no copy of the payload.
inline Rope seal_artifact(const EntryId& id, Duration compile_time, const Rope& payload) {
  return seal_rope(Artifact::kFormat, Rope(encode(id, compile_time, payload.size())) + payload);
}

/// It borrows the payload.
inline Rope seal_artifact(const Artifact& artifact) {
  return seal_artifact(artifact.id, artifact.compile_time, Rope(artifact.payload, nullptr));
}

/// Throws ErrorCode::corrupt_data unless it is whole, and that of the entry.
inline Artifact open_artifact(ByteView sealed, const EntryId& expected) {
  auto artifact = unseal_record<Artifact>(sealed);
  if (artifact.id != expected) fail(ErrorCode::corrupt_data, "it holds another entry's artifact");
  return artifact;
}

/// What never changes about an entry.
struct Label {
  static constexpr Format kFormat{.magic = "JKLB", .version = 1};
  static constexpr ByteCount kLargest = 15_MiB;

  ReadableKey key;
  Duration compile_time{};
  Duration created{};  ///< Unix time.

  static auto fields(auto& self) { return std::tie(self.key, self.compile_time, self.created); }
};

/// An entry as it travels between caches.
struct Entry {
  static constexpr Format kFormat{.magic = "JKEN", .version = 1};
  /// Of the artifact and the IR. With the largest label, it fits in a message.
  static constexpr ByteCount kLargest = 2016_MiB;

  Label label;
  Artifact artifact;
  std::string ir;

  static auto fields(auto& self) { return std::tie(self.label, self.artifact, self.ir); }
};

/// What eviction needs, kept small so that all of it can be read quickly.
struct Usage {
  static constexpr Format kFormat{.magic = "JKUS", .version = 1};

  ByteCount size;  ///< Of all the entry's records.
  Duration compile_time{};
  std::uint64_t hits = 0;
  Duration last_used{};  ///< Unix time.

  static auto fields(auto& self) {
    return std::tie(self.size, self.compile_time, self.hits, self.last_used);
  }
};

/// An entry's latest uses before `Usage::last_used`. It outlives the entry, and then has them all.
struct History {
  static constexpr Format kFormat{.magic = "JKHI", .version = 1};

  ByteCount size;
  Duration compile_time{};
  std::vector<Duration> uses;  ///< Unix times, oldest first.

  static auto fields(auto& self) { return std::tie(self.size, self.compile_time, self.uses); }
};

struct EntrySummary {
  Label label;
  Usage usage;

  static auto fields(auto& self) { return std::tie(self.label, self.usage); }
};

}  // namespace jitkeep
