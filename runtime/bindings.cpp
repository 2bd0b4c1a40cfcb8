// What bindings to other languages need: settings, counters and error codes by name, and two
// functions of support/, whose headers they cannot see.
#include <array>

#include <jitkeep/detail/foreign.h>
#include <jitkeep/runtime.h>

#include "cache/control/counters.h"
#include "cache/opaque_recipe.h"
#include "runtime/engine.h"
#include "support/system/stack.h"
#include "support/threads/thread.h"

namespace jitkeep::detail {

void become_background_thread(const char* name) { mark_as_background_thread(name); }

void configure_by_name(const NamedTexts& settings) {
  default_cache().configure(default_cache().settings().parse_changes(as_fields(settings)));
}

std::vector<std::pair<std::string, std::uint64_t>> stats_by_name() {
  const Stats now = stats();
  std::vector<std::pair<std::string, std::uint64_t>> named{{"store_bytes", now.store_bytes}};
  for (const CounterInfo& counter : counters_table())
    named.emplace_back(counter.name, counter.read(now));
  return named;
}

void set_program_name(std::string name) { store::set_program_name(std::move(name)); }

bool is_stack_nearly_full() { return jitkeep::is_stack_nearly_full(256_KiB); }

Digest digest(std::string_view bytes) { return digest_of(bytes); }

std::string_view name_of_code(ErrorCode code) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"invalid_argument", "shape_mismatch", "wrong_dtype", "outside_trace", "bad_config",
       "compile_failed", "timeout", "corrupt_data", "system", "no_gpu", "gpu_failed",
       "gpu_out_of_memory", "compile_forbidden", "dynamic_length", "graph_too_large",
       "no_gradient"});
  static_assert(kNames.size() == static_cast<std::size_t>(ErrorCode::no_gradient) + 1);
  return kNames.at(static_cast<std::size_t>(code));
}

}  // namespace jitkeep::detail
