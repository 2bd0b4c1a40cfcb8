#pragma once

#include <string>

#include "lengths.h"
#include "serve.h"

namespace jitkeep::demo {

struct Comparison {
  Lengths lengths;
  Outcome limited;
  Outcome unlimited;
};

/// "5,000 requests with 812 distinct lengths"
std::string describe(const Lengths& lengths);

std::string to_text(const Comparison& runs);
std::string to_json(const Comparison& runs);

}  // namespace jitkeep::demo
