#include "cache/remote/address.h"

#include <algorithm>
#include <charconv>

#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep::remote {
namespace {

constexpr std::size_t kLongestUrl = 4096;

[[noreturn]] void refuse_url(std::string_view problem) {
  fail(ErrorCode::bad_config, "JITKEEP_REMOTE {}; write it like redis://:password@host:6379/0",
       problem);
}

template <class Number>
bool read_whole(std::string_view text, Number& number, int base = 10) {
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && rest == text.end();
}

/// A percent sign that starts no escape stands for itself.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::uint8_t byte = 0;
    const bool is_escape =
        text[at] == '%' && at + 2 < text.size() && read_whole(text.substr(at + 1, 2), byte, 16);
    plain += is_escape ? static_cast<char>(byte) : text[at];
    if (is_escape) at += 2;
  }
  return plain;
}

Node parse_node(std::string_view text) {
  Node node;
  const bool bracketed = text.starts_with('[');
  const std::size_t colon = text.find(':', bracketed ? text.find(']') : 0);
  if (colon != std::string_view::npos &&
      (!read_whole(text.substr(colon + 1), node.port) || node.port == 0)) {
    refuse_url("has a port that is not from 1 to 65535");
  }
  text = text.substr(0, colon);
  node.host = bracketed && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_:%";
  if (node.host.empty() || lowercase(node.host).find_first_not_of(kAllowed) != std::string::npos)
    refuse_url("has no valid host");
  return node;
}

}  // namespace

std::string Node::shown() const {
  return fmt::format("{}:{}", host.find(':') != std::string::npos ? "[" + host + "]" : host, port);
}

Address Address::parse(std::string_view url) {
  if (url.size() > kLongestUrl) refuse_url("is longer than 4,096 characters");
  const std::string_view scheme = url.substr(0, url.find("://"));
  if (scheme == url || !is_one_of(scheme, "redis rediss valkey valkeys"))
    refuse_url("does not start with redis:// or rediss://");
  std::string_view rest = url.substr(scheme.size() + 3);
  Address address{.uses_tls = is_one_of(scheme, "rediss valkeys")};
  if (rest.find(fmt::format(",{}://", scheme)) != std::string_view::npos)
    refuse_url("is a list of URLs, where only hosts can be listed, as in redis://one,two");
  // The last one, as people paste passwords without escaping them.
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const std::string_view credentials = rest.substr(0, at);
    const std::size_t colon = credentials.find(':');
    if (colon != std::string_view::npos) address.user = unescaped(credentials.substr(0, colon));
    address.password = unescaped(credentials.substr(colon + 1));
    rest.remove_prefix(at + 1);
  }
  if (rest.find('?') != std::string_view::npos)
    refuse_url("takes no options after a question mark (JITKEEP_REMOTE_CA names a CA)");
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  if (slash + 1 < rest.size() && !read_whole(rest.substr(slash + 1), address.database)) {
    refuse_url("has a database that is not a number");
  }
  for (const std::string_view seed : split(rest.substr(0, slash), ','))
    address.seeds.push_back(parse_node(trimmed(seed)));
  return address;
}

std::string Address::shown() const {
  std::string nodes;
  for (const Node& seed : seeds) nodes += (nodes.empty() ? "" : ",") + seed.shown();
  return fmt::format("{}://{}{}/{}", uses_tls ? "rediss" : "redis",
                     user.empty() && password.empty() ? "" : "***@", nodes, database);
}

}  // namespace jitkeep::remote
