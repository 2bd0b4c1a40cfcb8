#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cache/bundle/reader.h"
#include "command.h"

namespace jitkeep::cachectl {

/// The damage that a command found and skipped.
class Problems {
 public:
  /// Notes it if the action throws ErrorCode::corrupt_data. Says whether it did not.
  bool unless_damaged(const ReadableKey& key, const std::function<void()>& action);

  /// Visits each entry of a bundle that is intact, and notes the others.
  void for_each_intact_entry(const std::string& file, const std::function<void(Entry)>& visit);

  void add(std::string what, std::string why) {
    found_.push_back({std::move(what), std::move(why)});
  }

  /// With the exit status of a problem, if there is any. `consequence` is what became of them.
  Report added_to(Report report, std::string_view consequence) const;

 private:
  struct Problem {
    std::string what;
    std::string why;
  };

  std::vector<Problem> found_;
};

/// Its errors name the file.
bundle::Reader open_bundle(const std::string& file);

}  // namespace jitkeep::cachectl
