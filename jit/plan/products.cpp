#include "jit/plan/products.h"

#include <array>
#include <cstdlib>
#include <utility>

namespace jitkeep {
namespace {

/// Those of the widest tile.
constexpr std::int64_t kColumnsOfPanel = 64;
/// Packing takes as long as some twenty rows of the product do.
constexpr std::int64_t kFewestRowsToPack = 96;
/// A smaller factor stays in the nearest cache as it is.
constexpr std::int64_t kFewestElementsToPack = 32'768;

/// The last loop is the depth, which the output lacks.
void add_stage(PlanWriter& writer, DType dtype, const Extents& loops, const Place& left,
               const Place& right, const Place& output) {
  Stage stage;
  stage.nest.fold = Op::matmul;
  const std::uint32_t a = writer.read(stage, dtype, left);
  const std::uint32_t b = writer.read(stage, dtype, right);
  PlanWriter::append(stage, {.op = Op::multiply, .dtype = dtype, .operands = {a, b}});
  writer.add(std::move(stage), loops, output, std::array{std::ssize(loops) - 1});
}

/// The loops are the batch axes, then row, column and depth.
void add_as_it_lies(PlanWriter& writer, Product product) {
  auto& [type, depth, left, right, output] = product;
  left.strides.insert(left.strides.end() - 1, 0);
  right.strides.push_back(std::exchange(right.strides.end()[-2], 0));
  type.shape.push_back(depth);
  add_stage(writer, type.dtype, type.shape, left, right, output);
}

/// With adjacent columns and distant rows, the terms are added in a row for any number of columns.
/// So packing changes no bit.
bool is_worth_packing(const Product& product) {
  const Extents& shape = product.type.shape;
  return shape.size() == 2 && product.right.strides[1] == 1 &&
         std::abs(product.right.strides[0].fixed().value_or(0)) > 1 &&
         shape[0].fixed() >= kFewestRowsToPack && shape[1].fixed() >= 2 * kColumnsOfPanel &&
         (shape[1] * product.depth).fixed() >= kFewestElementsToPack;
}

/// A tile of totals walks down a few columns of the right factor. Its rows lie far apart, and so
/// share few sets of a cache. A panel has those columns side by side. Gives how many columns it has
/// served.
Extent add_in_panels(PlanWriter& writer, const Product& product) {
  const auto& [type, depth, left, right, output] = product;
  const Extent panels = type.shape[1].quotient(kColumnsOfPanel);
  const Place packed = writer.scratch({type.dtype, {panels, depth, kColumnsOfPanel}});
  // Row by row, so that threads can share it.
  writer.copy({type.dtype, {depth, panels, kColumnsOfPanel}},
              {right.address, {right.strides[0], kColumnsOfPanel, 1}},
              {packed.address, {packed.strides[1], packed.strides[0], 1}});
  add_stage(writer, type.dtype, {type.shape[0], panels, kColumnsOfPanel, depth},
            {left.address, {left.strides[0], 0, 0, left.strides[1]}},
            {packed.address, {0, packed.strides[0], 1, packed.strides[1]}},
            {output.address,
             {output.strides[0], output.strides[1] * kColumnsOfPanel, output.strides[1]}});
  return panels * kColumnsOfPanel;
}

}  // namespace

void add_product(PlanWriter& writer, const Product& product) {
  Product rest = product;
  if (writer.tuning() == Tuning::for_cpu && is_worth_packing(product)) {
    const Extent served = add_in_panels(writer, product);
    rest.type.shape[1] += -served;
    rest.right.address.offset += served;
    rest.output.address.offset += served * product.output.strides[1];
  }
  add_as_it_lies(writer, std::move(rest));
}

}  // namespace jitkeep
