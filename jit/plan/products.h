#pragma once

#include "jit/plan/plan_writer.h"

namespace jitkeep {

/// Of two stacks of matrices.
struct Product {
  NodeType type;
  Extent depth;
  Place left;
  Place right;
  Place output;
};

void add_product(PlanWriter& writer, const Product& product);

}  // namespace jitkeep
