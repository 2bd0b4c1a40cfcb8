#include "fresh_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <bit>

#include "support/encoding/codec.h"
#include "support/fail.h"
#include "support/process/channel.h"

namespace jitkeep::demo {
namespace {

using OutcomeBytes = std::array<char, sizeof(Outcome)>;

}  // namespace

Outcome serve_in_fresh_process(const Lengths& lengths) {
  auto [ours, theirs] = Channel::socket_pair();
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  const pid_t child = fork();
  if (child < 0) fail_errno("fork");
  if (child == 0) {
    dup2(theirs.get(), STDIN_FILENO);
    execl(self.c_str(), self.c_str(), kChildFlag, nullptr);
    _exit(1);
  }
  theirs = {};

  Channel channel(std::move(ours));
  channel.send(encode(lengths));
  const std::optional<ByteView> reply = channel.receive();
  int status = 0;
  waitpid(child, &status, 0);
  if (!reply || status != 0) fail(ErrorCode::system, "the run failed");
  return std::bit_cast<Outcome>(decode<OutcomeBytes>(*reply));
}

void serve_for_parent() {
  Channel channel{UniqueFd(dup(STDIN_FILENO))};
  const auto lengths = decode<Lengths>(channel.receive().value_or(""));
  channel.send(encode(std::bit_cast<OutcomeBytes>(serve(lengths))));
}

}  // namespace jitkeep::demo
