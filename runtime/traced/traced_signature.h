// The warm path: from a call's arguments to its Executable. It is all inline.
#pragma once

#include <jitkeep/detail/function.h>

#include "runtime/arrays/array_data.h"
#include "runtime/traced/general/trial.h"
#include "runtime/traced/run/executable.h"
#include "support/memory/small_buffer.h"

namespace jitkeep {

/// All that a trace can depend on, as words: the function, the C++ types of the arguments, each
/// array's layout but for its dynamic lengths, each vector's size and each static value.
class SignatureWords {
 public:
  SignatureWords(std::uint64_t function_id, const detail::Call& call) : words_(most_words(call)) {
    words_.push_back(function_id);
    words_.push_back(reinterpret_cast<std::uintptr_t>(call.types));
    for (const detail::Argument& argument : call.arguments) {
      if (argument.kind != Kind::array) {
        add_static(argument);
      } else if (argument.bits != 0) {
        add_dynamic(argument);
      } else {
        for (const std::uint64_t word : array_in(argument).layout()) words_.push_back(word);
      }
    }
  }

  SignatureKey key() const { return SignatureKey(words_.items()); }

 private:
  using Kind = detail::Argument::Kind;

  static std::size_t most_words(const detail::Call& call) {
    std::size_t count = 2;
    for (const detail::Argument& argument : call.arguments) {
      if (argument.kind == Kind::array) count += array_in(argument).layout().size();
      if (argument.kind != Kind::array) count += 2;
      if (argument.points_to_bytes()) count += argument.bits / sizeof(std::uint64_t);
    }
    return count;
  }

  void add_dynamic(const detail::Argument& argument) {
    const std::span<const std::uint64_t> layout = array_in(argument).layout();
    words_.push_back(layout[0] | argument.bits << 24U);
    for (std::size_t axis = 0; axis + 1 < layout.size(); ++axis) {
      if ((argument.bits >> axis & 1U) == 0) words_.push_back(layout[1 + axis]);
    }
  }

  void add_static(const detail::Argument& argument) {
    words_.push_back(argument.bits);
    if (!argument.points_to_bytes()) return;
    append_as_words({static_cast<const char*>(argument.pointer), argument.bits}, words_);
  }

  SmallBuffer<std::uint64_t> words_;
};

struct TracedSignature final : Signature {
  TracedSignature(const SignatureKey& key, const Digest& entry, const Digest& own_key,
                  Executable installed, std::shared_ptr<Trial> open_trial = nullptr)
      : Signature(key, entry),
        trial(std::move(open_trial)),
        executable(std::move(installed)),
        graph(own_key) {}

  /// A copy, for use after the ReadGuard.
  TracedSignature(const SignatureKey& key, const TracedSignature& known)
      : TracedSignature(key, known.entry(), known.graph, known.executable, known.trial) {}

  /// Its own memory, and that of the captures which it keeps alive.
  std::pair<ByteCount, ByteCount> bytes() const {
    const ByteCount of_trial = trial ? heap_cost(sizeof(Trial) + sizeof trial) : ByteCount{};
    return {heap_cost(sizeof *this) + executable.own_bytes() + of_trial,
            executable.capture_bytes()};
  }

  const std::shared_ptr<Trial>
      trial;  ///< While it is open whether it should leave its general kernel.
  const Executable executable;
  /// The key of the traced graph. If the entry has another, the captures are in its outline's
  /// order.
  const Digest graph;
};

}  // namespace jitkeep
