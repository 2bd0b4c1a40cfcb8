#include "runtime/traced/trace_history.h"

#include <algorithm>
#include <utility>

#include "support/encoding/codec.h"

namespace jitkeep {
namespace {

constexpr ByteCount kLargestShare = 64_MiB;  // The limit may be none.
constexpr ByteCount kBytesOfARecord{128};

Digest digest_of_signature(const SignatureKey& signature) {
  return digest_of(as_bytes(signature.words()));
}

std::uint64_t fingerprint_of(const TracedCall& traced, const Captures& captures) {
  std::uint64_t fingerprint = hash_of(encode(hash_of(traced.encoded_graph), traced.result_sizes));
  for (const auto& capture : captures)
    fingerprint = hash_of(encode(fingerprint, capture->checksum()));
  return fingerprint;
}

}  // namespace

std::optional<TraceHistory::Recalled> TraceHistory::recall(const SignatureKey& signature) {
  MutexLock lock(mutex_);
  const auto found = records_.find(digest_of_signature(signature));
  if (found == records_.end() || !found->second.whole) return std::nullopt;
  const Whole& whole = *found->second.whole;
  Recalled recalled{
      .traced = {.graph = {},
                 .encoded_graph = {whole.encoded_graph.begin(), whole.encoded_graph.end()},
                 .captures = {},
                 .device = whole.device,
                 .result_sizes = {whole.result_sizes.begin(), whole.result_sizes.end()},
                 .dynamic = whole.dynamic,
                 .data = whole.data},
      .captures = whole.captures};
  lock.unlock();
  recalled.traced.graph = decode<Graph>(recalled.traced.encoded_graph);
  return recalled;
}

bool TraceHistory::contradicts(const SignatureKey& signature, const TracedCall& traced,
                               const Captures& captures) {
  const MutexLock lock(mutex_);
  const auto found = records_.find(digest_of_signature(signature));
  return found != records_.end() && found->second.fingerprint != fingerprint_of(traced, captures);
}

void TraceHistory::record(Records& function, const SignatureKey& signature,
                          const TracedCall& traced, const Captures& captures) {
  // A charge may evict, and so run the user's destructors: not under the lock.
  std::unique_ptr<Whole> whole = make_whole(function, traced, captures);
  Charge charge = memory_.charge(kBytesOfARecord);
  {
    const MutexLock lock(mutex_);
    const auto [place, is_new] = records_.try_emplace(digest_of_signature(signature));
    Record& record = place->second;
    if (is_new) {
      record.signature = &place->first;
      record.fingerprint = fingerprint_of(traced, captures);
      record.charge = std::move(charge);
      function.push_back(record);
    }
    if (whole && !record.whole) {
      whole_bytes_ += whole->size;
      record.whole = std::move(whole);
    }
    (record.whole ? wholes_ : fingerprints_).push_back(record);
  }
  fit();
}

std::unique_ptr<TraceHistory::Whole> TraceHistory::make_whole(const Records& function,
                                                              const TracedCall& traced,
                                                              const Captures& captures) {
  const ByteCount own = heap_cost(sizeof(Whole)) + heap_cost(traced.encoded_graph.size()) +
                        heap_cost(captures.size() * sizeof(Captures::value_type)) +
                        heap_cost(traced.result_sizes.size() * sizeof(std::size_t)) +
                        ByteCount{traced.data.bytes} +
                        (traced.dynamic ? traced.dynamic->heap_bytes() : ByteCount{});
  ByteCount size = own;
  {
    const MutexLock lock(mutex_);
    const Whole* const first = function.empty() ? nullptr : function.front().whole.get();
    for (const auto& capture : captures) {
      if (capture->charged() == ByteCount{}) return nullptr;  // See capture_keeper.h.
      if (first == nullptr || std::ranges::count(first->captures, capture) == 0)
        size += capture->charged();
    }
    if (whole_bytes_ + size > room_for_wholes()) return nullptr;
  }
  return std::make_unique<Whole>(
      Whole{.encoded_graph = {traced.encoded_graph.begin(), traced.encoded_graph.end()},
            .captures = captures,
            .device = traced.device,
            .result_sizes = {traced.result_sizes.begin(), traced.result_sizes.end()},
            .dynamic = traced.dynamic,
            .data = traced.data,
            .charge = memory_.charge(own),
            .size = size});
}

ByteCount TraceHistory::room_for_wholes() const {
  return std::min(memory_.limit() / 32, kLargestShare);
}

void TraceHistory::fit() { shrink(room_for_wholes(), room_for_wholes() * 2); }
void TraceHistory::trim() { shrink({}, room_for_wholes() * 2); }
void TraceHistory::clear() { shrink({}, {}); }

void TraceHistory::shrink(ByteCount for_wholes, ByteCount for_records) {
  Dropped dropped;
  const MutexLock lock(mutex_);
  // The newest go first, as they may share captures that an older one accounts for.
  while (whole_bytes_ > for_wholes) drop_whole(wholes_.back(), dropped);
  while (!fingerprints_.empty() && kBytesOfARecord * records_.size() > for_records)
    erase(fingerprints_.front(), dropped);
  shed_buckets(records_);
}

void TraceHistory::clear(Records& function) {
  Dropped dropped;
  const MutexLock lock(mutex_);
  while (!function.empty()) erase(function.front(), dropped);
  shed_buckets(records_);
}

void TraceHistory::drop_whole(Record& record, Dropped& dropped) {
  whole_bytes_ -= record.whole->size;
  dropped.push_back(std::move(record.whole));
  fingerprints_.push_back(record);
}

void TraceHistory::erase(Record& record, Dropped& dropped) {
  if (record.whole) drop_whole(record, dropped);
  IntrusiveList<Record, ByAge>::remove(record);
  Records::remove(record);
  records_.erase(Digest(*record.signature));
}

}  // namespace jitkeep
