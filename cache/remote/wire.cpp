#include "cache/remote/wire.h"

#include <hiredis/hiredis.h>

#include <new>

#include "support/fail.h"
#include "support/process/fork_safety.h"
#include "support/text/units.h"

namespace jitkeep::remote {
namespace {

/// hiredis takes memory for as many items as a list claims to have.
redisReplyObjectFunctions& with_bounded_lists(const redisReplyObjectFunctions& usual) {
  static constinit decltype(usual.createArray) create_any = nullptr;
  static constinit NoDestructor<redisReplyObjectFunctions> bounded;
  return bounded.get([&] {
    create_any = usual.createArray;
    auto* const functions = new redisReplyObjectFunctions(usual);
    functions->createArray = [](const redisReadTask* task, auto count) {
      int depth = 0;
      for (const redisReadTask* list = task; list != nullptr; list = list->parent) ++depth;
      const std::size_t claimed = *static_cast<std::size_t*>(task->privdata) += count;
      const bool allowed = depth <= ReplyReader::kMostDepth && claimed <= ReplyReader::kMostItems;
      return allowed ? create_any(task, count) : nullptr;
    };
    return functions;
  });
}

Reply to_reply(const redisReply& reply) {
  using enum Reply::Kind;
  switch (reply.type) {
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS: return {.kind = text, .text = {reply.str, reply.len}};
    case REDIS_REPLY_ERROR: return {.kind = error, .text = {reply.str, reply.len}};
    case REDIS_REPLY_INTEGER: return {.kind = number, .number = reply.integer};
    case REDIS_REPLY_ARRAY: break;
    default: return {};
  }
  Reply all{.kind = list};
  for (std::size_t i = 0; i < reply.elements; ++i) all.items.push_back(to_reply(*reply.element[i]));
  return all;
}

}  // namespace

Bytes to_wire(const Command& command) {
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const Bytes& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* text = nullptr;
  const auto size =
      redisFormatCommandArgv(&text, static_cast<int>(words.size()), words.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owner(text, redisFreeCommand);
  return {text, static_cast<std::size_t>(size)};
}

ReplyReader::ReplyReader() : reader_(redisReaderCreate(), redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
  reader_->fn = &with_bounded_lists(*reader_->fn);
  reader_->privdata = &claimed_items_;
}

void ReplyReader::feed(ByteView bytes) {
  fed_ += ByteCount{bytes.size()};
  if (fed_ > kMostBytes)
    fail(ErrorCode::corrupt_data, "its reply is above {}", format_size(kMostBytes));
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());  // `next` reports any failure.
}

std::optional<Reply> ReplyReader::next() {
  void* parsed = nullptr;
  if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK) {
    fail(ErrorCode::corrupt_data, "it does not answer as Redis does");
  }
  if (parsed == nullptr) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner(parsed, freeReplyObject);
  return to_reply(*static_cast<const redisReply*>(parsed));
}

}  // namespace jitkeep::remote
