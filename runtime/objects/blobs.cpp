#include <utility>

#include <jitkeep/detail/blob.h>

#include "cache/opaque_recipe.h"
#include "runtime/engine.h"
#include "support/fail.h"
#include "support/process/process_id.h"

namespace jitkeep::detail {
namespace {

// It takes no compile slot, as one blob's compile may wait for those of others.
OpaqueRecipe blob_recipe(const ObjectRecipe& given) {
  return {given,
          default_cache().settings().salt(),
          {.front_end = FrontEnd::adapter, .needs_slot = false}};
}

auto copy_into(std::optional<std::string>& bytes) {
  return [&bytes](const ObjectRecipe::Serialized& stored) {
    bytes = stored.view;
    return ObjectRecipe::Value();
  };
}

ObjectRecipe writing(const ObjectKey& key, std::string_view bytes) {
  return {.key = key,
          .serialize = [bytes](const void*) { return ObjectRecipe::Serialized{bytes}; }};
}

Charge charge_nothing(ByteCount /*size*/) { return {}; }

std::vector<EntryId> blobs_of_kind(const std::string& kind) {
  store::Client& store = default_cache().store();
  std::vector<EntryId> ids;
  for (store::List request; store.is_enabled();) {
    const auto page = store.ask(request);
    if (!page || page->empty()) break;
    request.after = page->back().label.key.id;
    for (const EntrySummary& entry : *page) {
      if (find_field(entry.label.key.request, "kind") == kind) ids.push_back(entry.label.key.id);
    }
  }
  return ids;
}

}  // namespace

struct BlobRequest::State {
  explicit State(ObjectKey key)
      : given{.key = std::move(key),
              .serialize = [this](const void*) { return ObjectRecipe::Serialized{built}; },
              .deserialize = copy_into(loaded),
              .print_ir = [this] { return std::string(source); }} {}

  std::optional<Loader::Claim> take_claim() {
    // A forked child must not end its parent's leases.
    if (claim && claimed_by != process_id()) {
      for (Loader::Visit& visit : claim->visits) std::ignore = visit.lease.release();
      claim.reset();
    }
    return std::exchange(claim, std::nullopt);
  }

  TieredCache& cache = default_cache();
  ObjectRecipe given;
  OpaqueRecipe recipe = blob_recipe(given);
  std::optional<std::string> loaded;
  std::string_view built;
  std::string_view source;
  std::optional<Loader::Claim> claim;
  pid_t claimed_by = process_id();
};

BlobRequest::BlobRequest(ObjectKey key) : state_(std::make_unique<State>(std::move(key))) {}

BlobRequest::~BlobRequest() {
  succeeds([this] { abandon(); });
}

std::optional<std::string> BlobRequest::load_or_claim() {
  auto outcome = state_->cache.loader().load_or_claim(state_->recipe);
  if (auto* const claim = std::get_if<Loader::Claim>(&outcome)) state_->claim = std::move(*claim);
  return std::exchange(state_->loaded, std::nullopt);
}

void BlobRequest::store(std::string_view bytes, Duration compile_time, std::string_view source) {
  std::optional<Loader::Claim> claim = state_->take_claim();
  if (!claim) return;
  state_->built = bytes;
  state_->source = source;
  state_->given.build = [&] { return ObjectRecipe::Value{.build_time = compile_time}; };
  const Recipe::Built built = state_->recipe.build(charge_nothing);
  state_->cache.loader().finish(state_->recipe, std::move(*claim), built);
  state_->cache.control().report_now();
}

void BlobRequest::abandon() {
  if (std::optional<Loader::Claim> claim = state_->take_claim())
    state_->cache.loader().abandon(state_->recipe, std::move(*claim));
}

std::optional<std::string> get_blob(const ObjectKey& key) {
  std::optional<std::string> bytes;
  const ObjectRecipe given{.key = key, .deserialize = copy_into(bytes)};
  OpaqueRecipe recipe = blob_recipe(given);
  default_cache().loader().load(recipe);
  return bytes;
}

void put_blob(const ObjectKey& key, std::string_view bytes, Duration compile_time) {
  const ObjectRecipe given = writing(key, bytes);
  OpaqueRecipe recipe = blob_recipe(given);
  default_cache().loader().store(recipe, compile_time);
}

std::optional<std::string> peek_blob(const ObjectKey& key) {
  store::Client& store = default_cache().store();
  std::optional<std::string> bytes;
  if (!store.is_in_use()) return bytes;
  const ObjectRecipe given{.key = key, .deserialize = copy_into(bytes)};
  OpaqueRecipe recipe = blob_recipe(given);
  if (const auto found = store.ask(store::Inspect{recipe.id()}).value_or(std::nullopt))
    succeeds([&] { recipe.load(open_artifact(found->artifact, recipe.id()), charge_nothing); });
  return bytes;
}

void offer_blob(const ObjectKey& key, std::string_view bytes) {
  store::Client& store = default_cache().store();
  if (!store.is_in_use()) return;
  const ObjectRecipe given = writing(key, bytes);
  OpaqueRecipe recipe = blob_recipe(given);
  const Label label{.key = recipe.key(), .created = unix_time()};
  const Rope sealed = seal_artifact(recipe.id(), {}, recipe.serialize().value().payload);
  std::optional<store::Connection> connection;
  store.call(connection, [&](store::Connection& to) {
    succeeds([&] { store.put(to, label, sealed, /*ir=*/""); });
  });
}

bool erase_blob(const ObjectKey& key) {
  const EntryId id = blob_recipe({key}).id();
  store::Client& store = default_cache().store();
  return store.is_enabled() && store.ask(store::Get{id}).value_or(std::nullopt) &&
         store.ask(store::Erase{{id}});
}

std::size_t count_blobs(const std::string& kind) { return blobs_of_kind(kind).size(); }

void erase_blobs(const std::string& kind) {
  if (const auto ids = blobs_of_kind(kind); !ids.empty())
    default_cache().store().ask(store::Erase{ids});
}

}  // namespace jitkeep::detail
