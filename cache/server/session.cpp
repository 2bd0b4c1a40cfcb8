#include "cache/server/session.h"

#include <unistd.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <type_traits>
#include <utility>

#include "support/codec.h"
#include "support/fail.h"
#include "support/machine.h"

namespace jitkeep::store {
namespace {

/// Short, so that a waiting client can tell a busy store from a stopped one.
constexpr Duration kLongestWait = std::chrono::seconds(1);

class Session {
 public:
  Session(Services& services, Channel& channel) : services_(services), channel_(channel) {}

  template <class Message>
  void operator()(Message&& request) {
    Answer<std::remove_cvref_t<Message>> answer;
    try {
      answer = handle(std::forward<Message>(request));
    } catch (const Error& error) {
      answer = Failure{error.what()};
    }
    channel_.send(encode(answer));
  }

  void operator()(Register&& request) { services_.processes.attend(request.identity, channel_); }

 private:
  static Hello::Reply handle(const Hello& hello) {
    if (hello.version != kProtocolVersion) {
      fail(ErrorCode::system, "the running jitkeep-store speaks protocol {}, not {}",
           kProtocolVersion, hello.version);
    }
    return getpid();
  }

  Fetch::Reply handle(const Fetch& request) {
    lease_.reset();
    if (request.discard) services_.shelf.erase({&request.id, 1});
    const Stopwatch waited;
    for (;;) {
      // Look again with the lease in hand: its last holder may have stored the entry just now.
      std::optional<Bytes> artifact = services_.shelf.fetch(request.id);
      if (artifact) {
        lease_.reset();
        return std::move(*artifact);
      }
      if (lease_) return Fetch::Leased();
      if (waited.elapsed() >= kLongestWait) return Fetch::Busy();
      std::optional<std::size_t> slots;
      if (request.compile_jobs != Fetch::kNoSlot) {
        slots = std::max(usable_cores(), request.compile_jobs);
      }
      lease_ = services_.leases.acquire(request.id, channel_.peer(), slots,
                                        kLongestWait - waited.elapsed());
    }
  }

  Get::Reply handle(const Get& request) { return services_.shelf.fetch(request.id); }

  Put::Reply handle(Put entry) {
    const auto ends_after_the_write = std::move(lease_);
    return services_.shelf.put(std::move(entry));
  }

  Related::Reply handle(const Related& request) { return services_.shelf.related(request); }
  FieldValues::Reply handle(const FieldValues& request) { return services_.shelf.values(request); }
  List::Reply handle(const List& request) { return services_.shelf.list(request); }
  Inspect::Reply handle(const Inspect& request) { return services_.shelf.inspect(request.id); }
  GetTotals::Reply handle(GetTotals /*request*/) { return services_.shelf.totals(); }

  Compact::Reply handle(const Compact& request) { return services_.shelf.compact(request.step); }

  Erase::Reply handle(const Erase& request) {
    services_.shelf.erase(request.ids);
    return {};
  }

  SetLimit::Reply handle(const SetLimit& request) {
    services_.shelf.set_limit(request.limit);
    return {};
  }

  Clear::Reply handle(Clear /*request*/) {
    DiskTotals before;
    try {
      before = services_.shelf.totals();
    } catch (const Error&) {
      before = {};  // A database that cannot be read can still be cleared.
    }
    services_.shelf.clear();
    services_.runs.forget_ended();
    return before;
  }

  Tell::Reply handle(const Tell& request) {
    const bool is_report = std::holds_alternative<Report>(request.command);
    return services_.processes.tell(request, kLongestWait * (is_report ? 1 : 5));
  }

  GetRuns::Reply handle(GetRuns /*request*/) { return services_.runs.runs(); }

  Services& services_;
  Channel& channel_;
  std::unique_ptr<Leases::Lease> lease_;
};

}  // namespace

void serve_client(Services& services, Channel& channel) noexcept {
  try {
    Session session(services, channel);
    while (const std::optional<ByteView> request = channel.receive()) {
      if (Decoder(*request).read<std::size_t>() < std::variant_size_v<Request>) {
        std::visit(std::ref(session), decode<Request>(*request));
      } else {
        channel.send(
            encode(Answer<Hello>(Failure{"the running jitkeep-store is of an older jitkeep; try "
                                         "again when its programs have ended"})));
      }
    }
  } catch (const std::exception&) {
    channel.hang_up();
  }
}

}  // namespace jitkeep::store
