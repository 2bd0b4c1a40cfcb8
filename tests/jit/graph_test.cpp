// Canonical graphs, and the plans made of them.
#include <gmock/gmock.h>

#include <set>

#include <jitkeep/control.h>
#include <jitkeep/grad.h>
#include <jitkeep/nn.h>

#include "jit/plan/plan.h"
#include "support/encoding/codec.h"
#include "support/encoding/digest.h"
#include "traced.h"

namespace jitkeep::test {
namespace {

using testing::ElementsAre;

const Stage& stage_of(const Plan& plan, std::size_t at) {
  return std::get<Stage>(plan.program.at(at));
}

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

TEST(CanonicalGraph, LooksInsideLoopsAndBranches) {
  const Bytes plain = encoding_of([](Inputs in) {
    const Tensor a = exp(in[1]);
    return fori_loop(0, 3, [&](const Tensor&, const Tensor& x) { return x * a - in[0]; }, in[0]);
  });
  const Body untidy = [](Inputs in) {
    const Tensor unused = sin(in[1]);
    const Tensor a = exp(in[1]);
    const Tensor same = exp(in[1]);
    return fori_loop(
        0, 3,
        [&](const Tensor& i, const Tensor& x) {
          in[0] * unused + a* i;
          return same * x - in[0];
        },
        in[0]);
  };
  EXPECT_EQ(plain, encoding_of(untidy));
  EXPECT_NE(plain, encoding_of([](Inputs in) {
              const Tensor a = exp(in[1]);
              return fori_loop(
                  0, 3, [&](const Tensor&, const Tensor& x) { return x * in[0] - a; }, in[0]);
            }));
}

// Were this to change, every stored kernel would be compiled again.
TEST(CanonicalGraph, HasAStableEncoding) {
  EXPECT_EQ(to_hex(digest_of(encode(layer_graph()))), "5bf29015d8ac09c718986f889c1e6ea9");
}

TEST(Plan, FusesAChainWithTheReductionThatConsumesIt) {
  const Plan plan = make_plan(layer_graph());
  ASSERT_EQ(plan.program.size(), 2U);
  EXPECT_EQ(stage_of(plan, 0).nest.fold, Op::matmul);
  EXPECT_EQ(stage_of(plan, 1).nest.fold, Op::sum);
  EXPECT_EQ(plan.scratch.fixed.value, 4U * 100 * 16);
}

TEST(Plan, TakesALargeSoftmaxThroughAllItsStagesAFewRowsAtATime) {
  const Body shares = [](Inputs in) { return softmax(in[0]); };
  const Plan plan = make_plan(graph_of(shares, {{4000, 1000}}), Tuning::for_cpu);
  const auto& band = std::get<Control<Address>>(plan.program.at(0));
  EXPECT_EQ(band.flow, Flow::parallel);
  EXPECT_EQ(band.body + 1, plan.program.size());
  EXPECT_LT(plan.scratch.fixed.value, 100'000U);
  EXPECT_EQ(make_plan(graph_of(shares, {{40, 100}}), Tuning::for_cpu).program.size(), band.body);
}

TEST(Plan, TurnsViewsIntoStrides) {
  const Plan plan = make_plan(graph_of(
      [](Inputs in) { return -slice(transpose(reshape(in[0], {6, 4})), {{1}, {.step = -2}}); },
      {{2, 12}}));
  ASSERT_EQ(plan.program.size(), 1U);
  EXPECT_THAT(stage_of(plan, 0).nest.inputs.at(0).strides, ElementsAre(1, -8));
  EXPECT_EQ(stage_of(plan, 0).addresses[0].offset, 21);
}

TEST(Plan, JoinsLoopsOverContiguousMemory) {
  const Plan plan = make_plan(graph_of([](Inputs in) { return in[0] + 1; }, {{2, 1, 3, 5}}));
  ASSERT_EQ(stage_of(plan, 0).nest.loops.size(), 1U);
  EXPECT_EQ(stage_of(plan, 0).nest.loops[0].extent, 30);
}

template <int kRounds>
Tensor gradient_of_loop(Inputs in) {
  const auto round = [](const Tensor& /*i*/, const Tensor& x) { return tanh(matmul(x, x)); };
  return grad([&](const Tensor& x) { return sum(fori_loop(0, kRounds, round, x)); })(in[0]);
}

TEST(Plan, IsAsLongForAMillionRoundsAsForFive) {
  EXPECT_EQ(make_plan(graph_of(gradient_of_loop<1'000'000>, {{4, 4}})).program.size(),
            make_plan(graph_of(gradient_of_loop<5>, {{4, 4}})).program.size());
}

/// The most elements that a stage inside a loop touches.
std::int64_t most_work_in_a_round(Body body, const Shape& shape) {
  const Plan plan = make_plan(graph_of(body, {shape}));
  std::int64_t most = 0;
  std::size_t loop_end = 0;
  for (std::size_t at = 0; at < plan.program.size(); ++at) {
    if (const auto* const loop = std::get_if<Control<Address>>(&plan.program[at])) {
      loop_end = std::max(loop_end, at + 1 + loop->body);
    } else if (at < loop_end) {
      Extent work = 1;
      for (const Loop& inner : stage_of(plan, at).nest.loops) work *= inner.extent;
      most = std::max(most, work.evaluate({}));
    }
  }
  return most;
}

TEST(Plan, TouchesOnlyTheElementsThatALoopIndexesForwardsAndBackwards) {
  const Body copy_and_pull = [](Inputs in) {
    const auto copy = [&](const Tensor& i, const Tensor& out) {
      return dynamic_update_slice(out, dynamic_slice(in[0], {i}, {2}), {i});
    };
    const auto squares = [](const Tensor& x) {
      return fori_loop(
          0, 9,
          [&](const Tensor& i, const Tensor& total) { return total + take(x, i) * take(x, i + 1); },
          0.0F);
    };
    return grad(squares)(fori_loop(0, 9, copy, in[0]));
  };
  EXPECT_EQ(most_work_in_a_round(copy_and_pull, {1000}), 2);
}

TEST(Plan, CopiesNoWholeArrayInARoundForAViewAnAliasOrAnInnerLoop) {
  const Body fill = [](Inputs in) {
    const Tensor turned = transpose(in[0]);
    const auto row = [&](const Tensor& i, const Tensor& start) {
      const auto cell = [&](const Tensor& j, const Tensor& out) {
        return dynamic_update_slice(out, reshape(take(turned, i + j), {1, 1}), {i, j});
      };
      const Tensor filled = fori_loop(0, 9, cell, start);
      return dynamic_update_slice(filled, slice(filled, {{0, 1}, {0, 3}}), {i, 0});
    };
    return fori_loop(0, 9, row, in[0]);
  };
  EXPECT_EQ(most_work_in_a_round(fill, {30, 40}), 3);
}

TEST(Plan, SharesScratchMemoryBetweenDynamicSizes) {
  Trace trace("test");
  Tensor x = trace.argument({DType::f32, {1}}, {}, /*dynamic_axes=*/1);
  for (int step = 0; step < 100; ++step) x = slice(x, {{1}}) + slice(x, {{.stop = -1}});
  Graph graph = trace.finish({&x, 1});
  canonicalize(graph);
  std::vector<std::int64_t> offsets;
  const ByteCount size = make_plan(graph).scratch.lay_out(
      std::array<std::int64_t, 1>{1000}, [&](std::int64_t at) { offsets.push_back(at); });
  EXPECT_THAT(offsets, ElementsAre(0, 4032));
  EXPECT_EQ(size.value, 4032U + 4 * 998);
}

TEST(Plan, TakesTheGradientOfAChainTooDeepForRecursion) {
  const Body chain = [](Inputs in) {
    return grad([](Tensor x) {
      for (int step = 0; step < 20'000; ++step) x = tanh(x);
      return sum(x);
    })(in[0]);
  };
  EXPECT_GE(make_plan(graph_of(chain, {{4}})).scratch.fixed.value, 19'000U * 16);
}

TEST(Plan, ReusesScratchMemory) {
  const Plan plan = make_plan(graph_of(
      [](Inputs in) {
        Tensor x = in[0];
        for (int step = 0; step < 20; ++step) x = matmul(x, x);
        return x;
      },
      {{16, 16}}));
  EXPECT_EQ(plan.scratch.fixed.value, 2048U);
}

}  // namespace
}  // namespace jitkeep::test
