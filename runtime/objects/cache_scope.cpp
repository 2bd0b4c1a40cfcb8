#include "runtime/objects/cache_scope.h"

#include "support/encoding/codec.h"
#include "support/fail.h"
#include "support/system/loaded_code.h"
#include "support/text/text.h"

namespace jitkeep {

CacheScope::CacheScope(const detail::ObjectType& type, const SignatureOwner& cache)
    : cache_(cache) {
  if (!type.scope.empty()) {
    fixed_ = in_quotes(type.scope);
  } else if (!type.serialize) {
    fixed_ = fmt::format("cache {}", cache.id());
  } else {
    serialiser_ = identify(type.serialiser_site, "serialiser");
  }
}

std::string CacheScope::for_builder(detail::Site builder) {
  if (!serialiser_) return fixed_;
  MutexLock lock(mutex_);
  if (const auto known = by_builder_.find(builder.address); known != by_builder_.end())
    return known->second;
  lock.unlock();  // A library's initialiser may come here with the loader's lock.
  const Digest both = combined(*serialiser_, identify(builder, "builder"));
  lock.lock();
  return by_builder_[builder.address] = "build " + to_hex(both);
}

Digest CacheScope::identify(detail::Site site, std::string_view role) const {
  const std::optional<Digest> code = identify_loaded_code(site.address);
  if (!code) {
    fail(ErrorCode::invalid_argument,
         "{}: its {} is not part of a program or library, so nothing tells whose stored values it "
         "may load; give `scope`",
         printable(cache_.name()), role);
  }
  return digest_of(encode(*code, site.line));
}

}  // namespace jitkeep
