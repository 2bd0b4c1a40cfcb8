// Canonical graphs, and the plans made of them.
#include <gmock/gmock.h>

#include <set>

#include "jit/plan/plan.h"
#include "support/codec.h"
#include "support/digest.h"
#include "traced.h"

namespace jitkeep::test {
namespace {

using testing::ElementsAre;

Bytes encoding_of(Body body) { return encode(graph_of(body, {{4, 4}, {4, 4}})); }

TEST(CanonicalGraph, IgnoresStatementOrderDeadCodeRepetitionAndCommutedOperands) {
  const Bytes plain = encoding_of([](Inputs in) { return exp(in[0]) * exp(in[0]) + (in[1] > 2); });
  EXPECT_EQ(plain, encoding_of([](Inputs in) {
              const Tensor mask = 2.0F < in[1];
              matmul(in[0], in[1]);
              const Tensor e = exp(reshape(in[0], {4, -1}));
              return mask + pow(e, 2);
            }));
}

TEST(CanonicalGraph, KeepsEveryDifferenceThatCouldChangeAResult) {
  const std::vector<Body> bodies{[](Inputs in) { return in[0] - in[1]; },
                                 [](Inputs in) { return in[1] - in[0]; },
                                 [](Inputs in) { return matmul(in[0], in[1]); },
                                 [](Inputs in) { return matmul(in[1], in[0]); },
                                 [](Inputs in) { return (in[0] + in[1]) + 1; },
                                 [](Inputs in) { return in[0] + (in[1] + 1); },
                                 [](Inputs in) { return in[0] * 0.0F; },
                                 [](Inputs in) { return in[0] * -0.0F; },
                                 [](Inputs in) { return sum(in[0], 0); },
                                 [](Inputs in) { return sum(in[0], 1); },
                                 [](Inputs in) { return slice(in[0], {{0, 2}}); },
                                 [](Inputs in) { return slice(in[0], {{1, 3}}); },
                                 [](Inputs in) { return slice(in[0], {{0, 4, 2}}); }};
  std::set<Bytes> encodings;
  for (const Body body : bodies) encodings.insert(encoding_of(body));
  EXPECT_EQ(encodings.size(), bodies.size());
}

TEST(CanonicalGraph, TakesAChainTooDeepForRecursion) {
  const Graph graph = graph_of(
      [](Inputs in) {
        Tensor x = in[0];
        for (int step = 0; step < 100'000; ++step) x = sin(x);
        return x;
      },
      {{4}});
  EXPECT_EQ(graph.main.nodes.size(), 100'001U);
}

// Were this to change, every stored kernel would be compiled again.
TEST(CanonicalGraph, HasAStableEncoding) {
  EXPECT_EQ(to_hex(digest_of(encode(layer_graph()))), "2d0907f8dbe39376a75bdd9e702bf030");
}

TEST(Plan, FusesAChainWithTheReductionThatConsumesIt) {
  const Plan plan = make_plan(layer_graph());
  ASSERT_EQ(plan.stages.size(), 2U);
  EXPECT_EQ(plan.stages[0].nest.fold, Op::matmul);
  EXPECT_EQ(plan.stages[1].nest.fold, Op::sum);
  EXPECT_EQ(plan.scratch, ByteCount{sizeof(float)} * 100 * 16);
}

TEST(Plan, TurnsViewsIntoStrides) {
  const Plan plan = make_plan(graph_of(
      [](Inputs in) { return -slice(transpose(reshape(in[0], {6, 4})), {{1}, {.step = -2}}); },
      {{2, 12}}));
  ASSERT_EQ(plan.stages.size(), 1U);
  EXPECT_THAT(plan.stages[0].nest.inputs.at(0).strides, ElementsAre(1, -8));
  EXPECT_EQ(plan.stages[0].addresses[0].offset, 21);
}

TEST(Plan, JoinsLoopsOverContiguousMemory) {
  const Plan plan = make_plan(graph_of([](Inputs in) { return in[0] + 1; }, {{2, 1, 3, 5}}));
  ASSERT_EQ(plan.stages.at(0).nest.loops.size(), 1U);
  EXPECT_EQ(plan.stages[0].nest.loops[0].extent, 30);
}

TEST(Plan, ReusesScratchMemory) {
  const Plan plan = make_plan(graph_of(
      [](Inputs in) {
        Tensor x = in[0];
        for (int step = 0; step < 20; ++step) x = matmul(x, x);
        return x;
      },
      {{16, 16}}));
  EXPECT_EQ(plan.scratch, 2_KiB);
}

}  // namespace
}  // namespace jitkeep::test
