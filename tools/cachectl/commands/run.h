// cachectl run, which becomes its command instead of giving a report.
#pragma once

#include <span>

#include <jitkeep/config.h>

namespace jitkeep::cachectl {

struct CommandLine {
  std::span<char*> own_words;
  std::span<char*> command;  ///< Empty unless this is `cachectl run`.
};

/// The command's words must reach it untouched, so no parser may see them.
CommandLine split_at_command(std::span<char*> words);

/// `command` is the end of argv. Returns only if it cannot be run, with a shell's status for that.
int exec_with_adapters(const Config& config, std::span<char*> command);

}  // namespace jitkeep::cachectl
