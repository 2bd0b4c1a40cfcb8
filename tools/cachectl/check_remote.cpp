#include "check_remote.h"

#include <fmt/ranges.h>

#include "cache/remote/connection_pool.h"
#include "cache/remote/topology.h"
#include "support/fail.h"
#include "support/text/units.h"

namespace jitkeep::cachectl {

std::string check_every_node(const remote::ConnectionOptions& options, bool read_only) {
  remote::ConnectionPool pool(options);
  remote::Topology topology(pool.address().seeds);
  const remote::Command use = read_only ? remote::Command{"GET", remote::kProbeKey}
                                        : remote::Command{"PEXPIRE", remote::kProbeKey, "1"};
  std::vector<std::string> problems;
  std::set<remote::Node> tried;
  bool has_primary = false;
  const Stopwatch asking;
  for (std::set nodes = topology.nodes(); !nodes.empty();) {
    const remote::Node node = *tried.insert(*nodes.begin()).first;
    try {
      const auto connection = pool.connect(node);
      const remote::Reply reply = connection->exchange_one(use);
      if (connection->is_to_cluster())
        topology.set_slots(connection->exchange_one({"CLUSTER", "SLOTS"}), node);
      if (reply.is_error("READONLY")) {
        if (const auto primary = primary_in(connection->exchange_one({"ROLE"})))
          topology.set_primary(*primary);
      } else if (reply.is_error() && !redirection_in(reply, node)) {
        fail(ErrorCode::bad_config, "it answered: {}",
             reply.text.substr(0, remote::Reply::kLongestShown));
      } else {
        has_primary = true;
      }
    } catch (const Error& error) {
      problems.push_back(fmt::format("{}: {}", node.shown(), error.what()));
    }
    nodes = topology.nodes();
    std::erase_if(nodes, [&](const remote::Node& one) { return tried.contains(one); });
  }
  if (!problems.empty()) fail(ErrorCode::bad_config, "{}", fmt::join(problems, "; "));
  if (!has_primary) fail(ErrorCode::bad_config, "only replicas answer, which take no writes");
  return fmt::format("{}{} answered in {}", pool.is_to_cluster() ? "the cluster " : "",
                     pool.address().shown(), format_duration(asking.elapsed() / tried.size()));
}

}  // namespace jitkeep::cachectl
