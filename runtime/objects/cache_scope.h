#pragma once

#include <map>
#include <optional>
#include <string>

#include <jitkeep/detail/object_cache.h>

#include "runtime/signature_owner.h"
#include "support/encoding/digest.h"
#include "support/process/fork_safety.h"

namespace jitkeep {

/// Whose values a Cache has, as a part of their keys. Its name cannot tell, as unrelated programs
/// choose the same ones. Thread-safe.
class CacheScope {
 public:
  CacheScope(const detail::ObjectType& type, const SignatureOwner& cache);

  std::string for_builder(detail::Site builder);

 private:
  Digest identify(detail::Site site, std::string_view role) const;

  const SignatureOwner& cache_;
  std::string fixed_;                 ///< The user's scope, or else this one cache.
  std::optional<Digest> serialiser_;  ///< If the scope is the code that makes and stores values.
  Mutex mutex_;
  std::map<const void*, std::string> by_builder_ GUARDED_BY(mutex_);
};

}  // namespace jitkeep
