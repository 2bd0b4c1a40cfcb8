#include "cache/remote/connection.h"

#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::remote {
namespace {

/// The nodes of a managed cluster go by addresses that only its own name's certificate covers.
std::vector<std::string> hosts_to_accept(const Address& address, const Node& node) {
  std::vector<std::string> hosts{node.host};
  for (const Node& seed : address.seeds) hosts.push_back(seed.host);
  return hosts;
}

[[noreturn]] void refuse_login(const Address& address, const Reply& reply) {
  // One that does not know AUTH repeats its arguments.
  std::string words = reply.text.substr(0, reply.text.find(", with args"));
  if (!address.password.empty() && words.find(address.password) != std::string::npos)
    words = split(reply.text, ' ').front();
  fail(ErrorCode::bad_config, "it answered: {}{}", words.substr(0, Reply::kLongestShown),
       reply.is_error("NOAUTH") ? " (write redis://:password@host)" : "");
}

}  // namespace

Connection::Connection(const Address& address, const Node& node, const TlsContext* tls,
                       Duration timeout)
    : socket_(node, timeout) {
  try {
    if (tls != nullptr) tls_.emplace(*tls, socket_, hosts_to_accept(address, node));
    log_in(address);
  } catch (const Error& error) {
    // All that either side sees if only one of them speaks TLS.
    const bool is_plain_and_cut = tls == nullptr && error.code() == ErrorCode::system;
    const bool is_unanswered = tls != nullptr && !tls_ && error.code() == ErrorCode::timeout;
    if (!is_plain_and_cut && !is_unanswered) throw;
    fail(error.code(), "{}; {}", error.what(),
         is_unanswered ? "if it has no TLS, write redis://" : "if it wants TLS, write rediss://");
  }
}

void Connection::log_in(const Address& address) {
  std::vector<Command> handshake;
  if (!address.user.empty()) {
    handshake.push_back({"AUTH", address.user, address.password});
  } else if (!address.password.empty()) {
    handshake.push_back({"AUTH", address.password});
  }
  if (address.database != 0) handshake.push_back({"SELECT", std::to_string(address.database)});
  // Only a cluster refuses keys of two slots. Unlike CLUSTER, this passes proxies and readers'
  // ACLs.
  handshake.push_back({"MGET", kProbeKey, "jitkeep:1:probe:b"});
  write(handshake);

  // One at a time, as a server that turns us away says why and hangs up.
  ReplyReader reader;
  for (std::size_t i = 1; i < handshake.size(); ++i) {
    if (const Reply reply = read(reader); reply.is_error()) refuse_login(address, reply);
  }
  const Reply probe = read(reader);
  is_to_cluster_ = probe.is_error("CROSSSLOT") || probe.is_error("CLUSTERDOWN");
  const bool is_forbidden = probe.is_error("NOPERM") || probe.is_error("ERR unknown");
  if (probe.is_error() && !is_to_cluster_ && !is_forbidden) refuse_login(address, probe);
}

std::vector<Reply> Connection::exchange(std::span<const Command> commands) {
  socket_.restart_timeout();
  write(commands);
  ReplyReader reader;
  std::vector<Reply> replies;
  while (replies.size() < commands.size()) replies.push_back(read(reader));
  return replies;
}

void Connection::write(std::span<const Command> commands) {
  Bytes bytes;
  for (const Command& command : commands) bytes += to_wire(command);
  tls_ ? tls_->send(bytes) : socket_.send(bytes);
}

Reply Connection::read(ReplyReader& reader) {
  for (;;) {
    if (std::optional<Reply> reply = reader.next()) return std::move(*reply);
    reader.feed(tls_ ? tls_->receive() : socket_.receive());
  }
}

}  // namespace jitkeep::remote
