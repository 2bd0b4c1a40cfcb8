#include "screen.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "support/text/text.h"
#include "table.h"

namespace jitkeep::cachectl {
namespace {

// The other screen, with no cursor and no wrapping of lines; and back.
constexpr const char* kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr const char* kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array kWatched{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};

void write_now(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

/// A terminal would put a long line's last character in the last column. Styles are all kept.
std::string cut_to(std::size_t columns, std::string_view line) {
  std::string shown;
  std::size_t column = 0;
  bool in_style = false;
  for (const char byte : line) {
    in_style = in_style || byte == '\x1b';
    if (!in_style && starts_code_point(byte)) ++column;
    if (in_style || column <= columns) shown += byte;
    in_style = in_style && byte != 'm';
  }
  return shown;
}

}  // namespace

Screen::Screen() : blocked_(SIG_BLOCK, signal_set(kWatched)) {
  const sigset_t watched = signal_set(kWatched);
  signals_ = UniqueFd(signalfd(-1, &watched, SFD_CLOEXEC));
  if (termios mode{}; tcgetattr(STDIN_FILENO, &mode) == 0) {
    earlier_mode_ = mode;
    mode.c_lflag &= ~(ICANON | ECHO);
    mode.c_cc[VSUSP] = _POSIX_VDISABLE;  // It would leave the shell on this screen.
    tcsetattr(STDIN_FILENO, TCSANOW, &mode);
  }
  write_now(kEnter);
}

Screen::~Screen() {
  std::fputs(kLeave, stdout);
  std::fflush(stdout);
  if (earlier_mode_) tcsetattr(STDIN_FILENO, TCSAFLUSH, &*earlier_mode_);
}

void Screen::show(std::string_view text) {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  std::vector<std::string_view> lines = split(text, '\n');
  if (size.ws_row > 0 && lines.size() > size.ws_row) lines.resize(size.ws_row);
  std::string frame;
  for (const std::string_view line : lines) {
    frame += frame.empty() ? "\x1b[H\x1b[K" : "\n\x1b[K";
    frame += cut_to(size.ws_col > 0 ? size.ws_col : line.size(), line);
  }
  write_now(frame + "\x1b[J");
}

bool Screen::wait(Duration time) {
  std::array<pollfd, 2> watched{
      {{signals_.get(), POLLIN, 0}, {earlier_mode_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  poll(watched.data(), watched.size(),
       static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(time).count()));
  if (signalfd_siginfo signal{}; watched[0].revents != 0)
    return read(signals_.get(), &signal, sizeof signal) > 0 && signal.ssi_signo == SIGWINCH;
  char key = 0;
  return watched[1].revents == 0 || (read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q');
}

}  // namespace jitkeep::cachectl
