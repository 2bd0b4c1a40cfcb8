#include "policies/built_in.h"

#include <fmt/ranges.h>

#include <ranges>

#include "policies/adaptive.h"
#include "policies/gdsf.h"
#include "policies/lru.h"
#include "policies/s3fifo.h"
#include "policies/sieve.h"
#include "policies/tinylfu.h"
#include "support/fail.h"
#include "support/text/text.h"

namespace jitkeep {
namespace {

template <class Order>
std::unique_ptr<EvictionPolicy> make_keyed() {
  return std::make_unique<Keyed<Order>>();
}

Policy policy_named(std::string_view name) {
  if (auto policy = find_policy(name)) return *std::move(policy);
  const std::vector<Policy> all = built_in_policies();
  fail(ErrorCode::bad_config, "there is no policy \"{}\"; choose one of {}", printable(name),
       fmt::join(std::views::transform(all, &Policy::name), ", "));
}

}  // namespace

std::vector<Policy> built_in_policies() {
  return {
      {"lru", make_keyed<Lru>},          //
      {"sieve", make_keyed<Sieve>},      //
      {"s3fifo", make_keyed<S3Fifo>},    //
      {"gdsf", make_keyed<Gdsf>},        //
      {"tinylfu", make_keyed<TinyLfu>},  //
      {kDefaultPolicy, make_adaptive_policy},
  };
}

std::optional<Policy> find_policy(std::string_view name) {
  for (Policy& policy : built_in_policies()) {
    if (policy.name() == simplified(name)) return std::move(policy);
  }
  return std::nullopt;
}

Policy::Policy(std::string_view name) : Policy(policy_named(name)) {}

std::unique_ptr<EvictionPolicy> Policy::make() const {
  std::unique_ptr<EvictionPolicy> made = factory_ ? factory_() : nullptr;
  if (!made) fail(ErrorCode::bad_config, "the factory of policy {} gave nothing", printable(name_));
  return made;
}

}  // namespace jitkeep
