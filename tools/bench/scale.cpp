// Shows that the store costs the same however much it holds.
#include <algorithm>
#include <csignal>
#include <random>
#include <thread>

#include "cache/disk/client/connection.h"
#include "support/files/install_layout.h"
#include "support/system/machine.h"
#include "workload.h"

namespace jitkeep::bench {
namespace {

/// A real store, with entries of a small kernel's size that do not compress.
class Store {
 public:
  explicit Store(ByteCount limit) { connection_.ask(store::SetLimit{limit}); }

  std::uint64_t written() const { return written_; }
  ByteCount resident() const { return resident_bytes(connection_.store_pid()); }

  /// Each gives the time of its request.
  Duration put(ByteCount size = 2_KiB) {
    Artifact artifact{.id = id_of(written_++), .payload = Bytes(size.value, 0)};
    std::ranges::generate(artifact.payload, std::ref(random_));
    store::Put request{
        {.key = {artifact.id, "layer", "(f32[64, 16])", {}, {}}, .created = unix_time()},
        seal_record(artifact),
        Bytes(2000, ' ')};
    const Stopwatch taken;
    connection_.ask(std::move(request));
    return taken.elapsed();
  }

  Duration get() {
    const EntryId id = id_of(random_() % written_);
    const Stopwatch taken;
    open_artifact(connection_.ask(store::Get{id}).value(), id);
    return taken.elapsed();
  }

  /// Gives the time to start another store and to get an entry from it.
  Duration restart() {
    const pid_t pid = connection_.store_pid();
    kill(pid, SIGKILL);
    while (store::Directory(location_.store, location_.trust).connect()) std::this_thread::yield();
    const Stopwatch taken;
    connection_ = store::Connection::open(location_);
    get();
    return taken.elapsed();
  }

  ByteCount blocks() const {
    return 8_KiB + disk_usage(location_.store) +
           disk_usage(location_.store / store::kDatabaseFolder);
  }
  std::ptrdiff_t files() const {
    return std::distance(std::filesystem::recursive_directory_iterator(folder_.path()), {});
  }

 private:
  static EntryId id_of(std::uint64_t number) { return {digest_of(encode(number)), {}}; }

  TemporaryDirectory folder_;
  store::Location location_{store::store_path(folder_.path()), default_helper_directory()};
  store::Connection connection_ = store::Connection::open(location_);
  std::minstd_rand random_{std::random_device()()};
  std::uint64_t written_ = 0;
};

/// The mean times of two cases in turn, from the turn with the median ratio.
struct Comparison {
  Comparison(int repeats, const auto& once_small, const auto& once_large) {
    std::vector<std::pair<Duration, Duration>> turns(15);
    for (auto& [first, second] : turns) {
      for (int i = 0; i < repeats; ++i) first += once_small();
      for (int i = 0; i < repeats; ++i) second += once_large();
    }
    const auto middle =
        median(turns, [](const auto& turn) { return 1.0 * turn.second / turn.first; });
    small = middle.first / repeats;
    large = middle.second / repeats;
  }

  std::string times() const { return format_duration(small) + ", " + format_duration(large); }

  void report(Results& results, std::string_view what) const {
    results.at_most(fmt::format("{} ({})", what, times()), 1.0 * large / small, 1.5);
  }

  Duration small{};
  Duration large{};
};

void many_entries(Results& results) {
  Store small(2_GiB);
  Store large(2_GiB);
  ByteCount peak;
  while (small.written() < 1000) small.put();
  while (large.written() < 100'000) {
    large.put();
    if (large.written() % 500 == 0) peak = std::max(peak, large.resident());
  }
  Comparison(
      2000, [&] { return small.get(); }, [&] { return large.get(); })
      .report(results, "get, 100,000 / 1,000 entries");
  Comparison(
      50, [&] { return small.put(); }, [&] { return large.put(); })
      .report(results, "put, the same");
  peak = std::max(peak, large.resident());
  results.check("the store's peak memory", format_size(peak), "under 128 MiB", peak < 128_MiB);
  print_figure("its files and folders", format_count(large.files()));
  print_figure(
      "start and first get, 1,000 and 100,000 entries",
      Comparison(1, [&] { return small.restart(); }, [&] { return large.restart(); }).times());
}

void overflow(Results& results, ByteCount limit, ByteCount entry) {
  Store store(limit);
  ByteCount peak;
  while (entry * store.written() < limit * 10) {
    store.put(entry);
    if (store.written() % 16 == 0) peak = std::max(peak, store.blocks());
  }
  const double ratio = static_cast<double>(peak.value) / static_cast<double>(limit.value);
  results.at_most(
      fmt::format("peak on disk / {}, in entries of {}", format_size(limit), format_size(entry)),
      ratio, 1.2);
}

}  // namespace

void run(Results& results, std::span<char*> /*arguments*/) {
  many_entries(results);
  overflow(results, 64_MiB, 4_KiB);
  overflow(results, 64_MiB, 1_MiB);
  overflow(results, 256_MiB, 64_KiB);
}

}  // namespace jitkeep::bench
