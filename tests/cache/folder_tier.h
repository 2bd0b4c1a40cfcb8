// The whole of a new tier, as CONTRIBUTING.md describes it.
#pragma once

#include "cache/settings/settings.h"
#include "cache/tier.h"
#include "support/files/file.h"

namespace jitkeep::test {

/// One file for each entry, in a folder beside the cache directory.
class FolderTier : public Tier {
 public:
  explicit FolderTier(const TierContext& context)
      : Tier(Origin::remote, /*is_writable=*/true),
        folder_(context.settings.directory().parent_path()) {}

  static std::unique_ptr<Tier> make(const TierContext& context) {
    return std::make_unique<FolderTier>(context);
  }

  std::optional<Found> get(const EntryId& id) override try {
    auto [label, artifact, ir] = unseal_record<Entry>(read_file(path_of(id)).value_or(""));
    return Found{std::move(artifact), std::move(label), std::move(ir)};
  } catch (const Error&) {
    return std::nullopt;
  }

  bool put(const Label& label, const Rope& payload, const std::string& ir,
           std::unique_ptr<Lease> /*lease*/) override try {
    const Artifact artifact{label.key.id, label.compile_time, payload.substr()};
    replace_file(path_of(label.key.id), seal_record(Entry{label, artifact, ir}));
    return true;
  } catch (const Error&) {
    return false;
  }

  void discard(const EntryId& id, std::string_view /*reason*/) override {
    std::error_code ignored;
    remove(path_of(id), ignored);
  }

 private:
  std::filesystem::path path_of(const EntryId& id) const {
    return folder_ / to_hex(memory_key(id));
  }

  std::filesystem::path folder_;
};

}  // namespace jitkeep::test
