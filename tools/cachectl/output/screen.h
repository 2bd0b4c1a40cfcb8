#pragma once

#include <termios.h>

#include <optional>
#include <string_view>

#include "support/files/file.h"
#include "support/non_copyable.h"
#include "support/process/signal_mask.h"

namespace jitkeep::cachectl {

/// Takes over the terminal, and gives it back as it was.
class Screen : NonCopyable {
 public:
  Screen();
  ~Screen();

  /// What does not fit is cut off.
  static void show(std::string_view text);

  /// False if the user or a signal has asked to quit.
  bool wait(Duration time);

 private:
  SignalMask blocked_;
  UniqueFd signals_;
  std::optional<termios> earlier_mode_;
};

}  // namespace jitkeep::cachectl
