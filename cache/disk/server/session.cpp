#include "cache/disk/server/session.h"

#include <unistd.h>

#include <algorithm>
#include <exception>
#include <type_traits>
#include <utility>

#include "support/encoding/codec.h"
#include "support/fail.h"
#include "support/system/machine.h"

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
      if (!services_.owns_folder()) throw;  // The client will turn to the successor.
      answer = Failure{error.what()};
    }
    send(encode(answer));
  }

  void operator()(Register&& request) { services_.processes.serve(request.identity, channel_); }

 private:
  /// Gives the bytes for a reply. If they are in a file, `send` puts them in.
  Bytes attach(StoredArtifact artifact) {
    attached_ = std::move(artifact.file);
    return std::move(artifact.bytes);
  }

  // In every answer that has an artifact, its length is the third number.
  void send(ByteView answer) {
    if (!attached_) {
      channel_.send(answer);
      return;
    }
    const UniqueFd file = std::move(attached_);
    const auto size = std::min<std::size_t>(lseek(file.get(), 0, SEEK_END), Entry::kLargest.value);
    channel_.send(Bytes(answer.substr(0, 2)) + encode(size), file, size, answer.substr(3));
  }

  /// A program that sets none is not held to a smaller one of another program.
  ByteCount limit() const {
    return limit_.value_or(std::max(services_.store.limit(), kDefaultDiskLimit));
  }

  static Hello::Reply handle(const Hello& hello) {
    if (hello.version != kProtocolVersion) {
      fail(ErrorCode::system, "the running jitkeep-store speaks protocol {}, not {}",
           kProtocolVersion, hello.version);
    }
    return getpid();
  }

  Fetch::Reply handle(const Fetch& request) {
    lease_.reset();
    if (request.discard) services_.store.erase({&request.id, 1});
    const Stopwatch waited;
    for (;;) {
      // Look again with the lease in hand: its last holder may have stored the entry just now.
      if (std::optional<StoredArtifact> artifact = services_.store.fetch(request.id)) {
        lease_.reset();
        return attach(std::move(*artifact));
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

  Get::Reply handle(const Get& request) {
    std::optional<StoredArtifact> artifact = services_.store.fetch(request.id);
    return artifact ? std::optional(attach(std::move(*artifact))) : std::nullopt;
  }

  Inspect::Reply handle(const Inspect& request) {
    std::optional<BoundedStore::Contents> contents = services_.store.inspect(request.id);
    if (!contents) return std::nullopt;
    return Inspect::Contents{attach(std::move(contents->artifact)), std::move(contents->ir)};
  }

  Put::Reply handle(Put entry) {
    const auto ends_after_the_write = std::move(lease_);
    return services_.store.put(std::move(entry), limit());
  }

  PutLarge::Reply handle(PutLarge entry) {
    auto lease = std::move(lease_);
    upload_.reset();
    upload_ = services_.store.begin_upload(std::move(entry), limit());
    if (upload_) lease_ = std::move(lease);
    return upload_ != nullptr;
  }

  // The lease and the upload end with the last part, or with a failure.
  PutPart::Reply handle(const PutPart& part) {
    auto lease = std::move(lease_);
    auto upload = std::move(upload_);
    if (!upload) fail(ErrorCode::invalid_argument, "a part belongs to no entry");
    if (upload->append(part.bytes)) return {};
    lease_ = std::move(lease);
    upload_ = std::move(upload);
    return {};
  }

  LimitWrites::Reply handle(const LimitWrites& request) {
    limit_ = request.limit;
    return {};
  }

  TakeOver::Reply handle(const TakeOver& request) {
    if (request.limits.exceeds(services_.limits)) services_.is_exiting = true;
    return services_.is_exiting;
  }

  Related::Reply handle(const Related& request) { return services_.store.related(request); }
  FieldValues::Reply handle(const FieldValues& request) { return services_.store.values(request); }
  List::Reply handle(const List& request) { return services_.store.list(request); }
  GetTotals::Reply handle(GetTotals /*request*/) { return services_.store.totals(); }

  Compact::Reply handle(const Compact& request) { return services_.store.compact(request.step); }

  Erase::Reply handle(const Erase& request) {
    services_.store.erase(request.ids);
    return {};
  }

  SetLimit::Reply handle(const SetLimit& request) {
    services_.store.set_limit(request.limit);
    limit_ = request.limit;
    return {};
  }

  Clear::Reply handle(Clear /*request*/) {
    DiskTotals before;
    // A database that cannot be read can still be cleared.
    succeeds([&] { before = services_.store.totals(); });
    services_.store.clear();
    services_.runs.forget_ended();
    return before;
  }

  SendCommand::Reply handle(const SendCommand& request) {
    const bool is_report = std::holds_alternative<Report>(request.command);
    return services_.processes.send_command(request, kLongestWait * (is_report ? 1 : 5));
  }

  GetRuns::Reply handle(GetRuns /*request*/) { return services_.runs.runs(); }

  Services& services_;
  Channel& channel_;
  Leases::Lease lease_;
  std::unique_ptr<BoundedStore::Upload> upload_;
  std::optional<ByteCount> limit_;
  UniqueFd attached_;
};

}  // namespace

void serve_client(Services& services, Channel& channel,
                  std::atomic<Clock::time_point>& idle_since) noexcept {
  try {
    Session session(services, channel);
    while (const std::optional<ByteView> request = channel.receive()) {
      if (!services.owns_folder()) break;
      if (Decoder(*request).read<std::size_t>() < std::variant_size_v<Request>) {
        auto decoded = decode<Request>(*request);
        if (!std::holds_alternative<Register>(decoded)) idle_since = Clock::time_point::max();
        std::visit(std::ref(session), std::move(decoded));
        idle_since = Clock::now();
      } else {
        channel.send(
            encode(Answer<Hello>(Failure{"the running jitkeep-store is of an older jitkeep; try "
                                         "again when its programs have ended"})));
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): hanging up says it.
  }
  channel.hang_up();
}

}  // namespace jitkeep::store
