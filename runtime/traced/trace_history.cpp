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
  if (found == records_.end() || !found->second.full) return std::nullopt;
  const FullTrace& full = *found->second.full;
  Recalled recalled{
      .traced = {.graph = {},
                 .encoded_graph = {full.encoded_graph.begin(), full.encoded_graph.end()},
                 .captures = {},
                 .device = full.device,
                 .result_sizes = {full.result_sizes.begin(), full.result_sizes.end()},
                 .dynamic = full.dynamic,
                 .data = full.data},
      .captures = full.captures};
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
  std::unique_ptr<FullTrace> full = make_full_trace(function, traced, captures);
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
    if (full && !record.full) {
      full_trace_bytes_ += full->size;
      record.full = std::move(full);
    }
    (record.full ? full_traces_ : fingerprints_).push_back(record);
  }
  fit();
}

std::unique_ptr<TraceHistory::FullTrace> TraceHistory::make_full_trace(const Records& function,
                                                                       const TracedCall& traced,
                                                                       const Captures& captures) {
  const ByteCount own = heap_cost(sizeof(FullTrace)) + heap_cost(traced.encoded_graph.size()) +
                        heap_cost(captures.size() * sizeof(Captures::value_type)) +
                        heap_cost(traced.result_sizes.size() * sizeof(std::size_t)) +
                        ByteCount{traced.data.bytes} +
                        (traced.dynamic ? traced.dynamic->heap_bytes() : ByteCount{});
  ByteCount size = own;
  {
    const MutexLock lock(mutex_);
    const FullTrace* const first = function.empty() ? nullptr : function.front().full.get();
    for (const auto& capture : captures) {
      if (capture->charged() == ByteCount{}) return nullptr;  // See capture_pool.h.
      if (first == nullptr || std::ranges::count(first->captures, capture) == 0)
        size += capture->charged();
    }
    if (full_trace_bytes_ + size > room_for_full_traces()) return nullptr;
  }
  return std::make_unique<FullTrace>(
      FullTrace{.encoded_graph = {traced.encoded_graph.begin(), traced.encoded_graph.end()},
                .captures = captures,
                .device = traced.device,
                .result_sizes = {traced.result_sizes.begin(), traced.result_sizes.end()},
                .dynamic = traced.dynamic,
                .data = traced.data,
                .charge = memory_.charge(own),
                .size = size});
}

ByteCount TraceHistory::room_for_full_traces() const {
  return std::min(memory_.limit() / 32, kLargestShare);
}

void TraceHistory::fit() { shrink(room_for_full_traces(), room_for_full_traces() * 2); }
void TraceHistory::trim() { shrink({}, room_for_full_traces() * 2); }
void TraceHistory::clear() { shrink({}, {}); }

void TraceHistory::shrink(ByteCount for_full_traces, ByteCount for_records) {
  Dropped dropped;
  const MutexLock lock(mutex_);
  // The newest go first, as they may share captures that an older one accounts for.
  while (full_trace_bytes_ > for_full_traces) drop_full_trace(full_traces_.back(), dropped);
  while (!fingerprints_.empty() && kBytesOfARecord * records_.size() > for_records)
    erase(fingerprints_.front(), dropped);
  shrink_buckets(records_);
}

void TraceHistory::clear(Records& function) {
  Dropped dropped;
  const MutexLock lock(mutex_);
  while (!function.empty()) erase(function.front(), dropped);
  shrink_buckets(records_);
}

void TraceHistory::drop_full_trace(Record& record, Dropped& dropped) {
  full_trace_bytes_ -= record.full->size;
  dropped.push_back(std::move(record.full));
  fingerprints_.push_back(record);
}

void TraceHistory::erase(Record& record, Dropped& dropped) {
  if (record.full) drop_full_trace(record, dropped);
  IntrusiveList<Record, ByAge>::remove(record);
  Records::remove(record);
  records_.erase(Digest(*record.signature));
}

}  // namespace jitkeep
