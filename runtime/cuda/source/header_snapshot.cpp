#include "runtime/cuda/source/header_snapshot.h"

#include <utility>

#include "runtime/cuda/driver/weak_table.h"

namespace jitkeep::gpu {
namespace {

std::shared_ptr<const Bytes> shared_content(Header& header) {
  static constinit NoDestructor<WeakTable<Bytes>> contents;
  return contents.get().find_or_add(header.digest, [&] { return std::move(header.content); });
}

}  // namespace

std::vector<KeptHeader> HeaderSnapshot::headers() const {
  std::vector<KeptHeader> kept;
  const MutexLock lock(mutex_);
  for (const auto& [lookup, outcome] : outcomes_) {
    kept.push_back({lookup, std::nullopt});
    if (outcome.content) kept.back().header = {*outcome.content, outcome.digest, outcome.identity};
  }
  return kept;
}

std::size_t HeaderSnapshot::extend(const HeaderPlaces& places, std::string_view lookups) {
  const MutexLock lock(mutex_);
  for (const Lookup& lookup : lookups_in(lookups)) {
    if (!places.is_own_file(lookup) || outcomes_.contains(lookup)) continue;
    std::optional<Header> header = places.read(lookup);
    outcomes_[lookup] =
        header ? Outcome{shared_content(*header), header->digest, header->identity} : Outcome();
  }
  return outcomes_.size();
}

}  // namespace jitkeep::gpu
