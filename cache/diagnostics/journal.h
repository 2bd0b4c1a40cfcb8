#pragma once

#include <string>
#include <vector>

#include "cache/diagnostics/reason.h"
#include "support/encoding/seal.h"
#include "support/time.h"

namespace jitkeep {

/// The API that a function is called through, which its advice is phrased for.
enum class FrontEnd : std::uint8_t { cpp, python, memoize, adapter };

/// What a runtime remembers of its misses: sums for each function, and the latest in full. Every
/// list and text in it is bounded. The store keeps it for after the process has ended.
struct Journal {
  static constexpr Format kFormat{.magic = "JKJN", .version = 1};
  static constexpr std::size_t kMostFunctions = 128;
  static constexpr ByteCount kRoomForMisses = 16_KiB;
  /// Has the sums of the functions for which there was no room.
  static constexpr std::string_view kOthers = "(other functions)";

  struct Miss {
    std::string function;
    std::string signature;
    Cause cause = Cause::first_call;
    std::string reason;
    Origin origin = Origin::compiled;
    bool failed = false;
    Duration at{};  ///< Unix time.
    Duration time{};

    static auto fields(auto& self) {
      return std::tie(self.function, self.signature, self.cause, self.reason, self.origin,
                      self.failed, self.at, self.time);
    }
  };

  struct Tally {
    Cause cause = Cause::first_call;
    std::uint64_t misses = 0;
    Duration time{};
    std::string latest_reason{};
    std::vector<std::string> subjects{};

    static auto fields(auto& self) {
      return std::tie(self.cause, self.misses, self.time, self.latest_reason, self.subjects);
    }
  };

  struct Function {
    std::string name;
    std::uint64_t variants = 0;
    ByteCount bytes{};
    std::uint64_t traces = 0;
    std::uint64_t compiles = 0;
    std::uint64_t failed_compiles = 0;
    std::uint64_t compiles_in_flight = 0;
    std::uint64_t loads = 0;
    Duration compile_time{};
    std::vector<Tally> tallies{};
    FrontEnd front_end = FrontEnd::cpp;

    static auto fields(auto& self) {
      return std::tie(self.name, self.variants, self.bytes, self.traces, self.compiles,
                      self.failed_compiles, self.compiles_in_flight, self.loads, self.compile_time,
                      self.tallies, self.front_end);
    }
  };

  /// Makes its record if need be.
  Function& function(std::string_view name);

  /// Gives the tally that counts it.
  const Tally& add(Miss miss, std::span<const std::string> subjects);

  /// The oldest first. Throws ErrorCode::corrupt_data.
  std::vector<Miss> misses() const;

  std::vector<Function> functions;  ///< The last to be active comes last.
  /// Each as `length[2] miss`. Hundreds of small strings would pin as many pages of the heap.
  Bytes packed_misses;
  // Limits under which the entries that came back would have stayed.
  ByteCount bytes_needed;
  std::uint64_t entries_needed = 0;

  static auto fields(auto& self) {
    return std::tie(self.functions, self.packed_misses, self.bytes_needed, self.entries_needed);
  }
};

}  // namespace jitkeep
