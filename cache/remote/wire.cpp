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
      const bool allowed = task->parent == nullptr && count <= ReplyReader::kMostItems;
      return allowed ? create_any(task, count) : nullptr;
    };
    return functions;
  });
}

Bytes text_of(const redisReply& reply) {
  if (reply.type == REDIS_REPLY_INTEGER) return std::to_string(reply.integer);
  return reply.str != nullptr ? Bytes(reply.str, reply.len) : Bytes();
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
  const auto& reply = *static_cast<const redisReply*>(parsed);
  switch (reply.type) {
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS: return Reply{.kind = Reply::Kind::text, .text = text_of(reply)};
    case REDIS_REPLY_ERROR: return Reply{.kind = Reply::Kind::error, .text = text_of(reply)};
    case REDIS_REPLY_INTEGER: return Reply{.kind = Reply::Kind::number, .number = reply.integer};
    case REDIS_REPLY_ARRAY: break;
    default: return Reply();
  }
  Reply list{.kind = Reply::Kind::list};
  for (std::size_t i = 0; i < reply.elements; ++i) list.items.push_back(text_of(*reply.element[i]));
  return list;
}

}  // namespace jitkeep::remote
