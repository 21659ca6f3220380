#include "runtime/session.h"

#include "runtime/arena.h"
#include "support/guarded.h"
#include "support/results.h"
#include "support/small_plan.h"

namespace edgewise::testing {
namespace {

std::vector<Tensor> inputs_picking(int64_t row) {
  return {Tensor::of<float>({3, 2}, {1, 1, 2, 0, 0, 3}), Tensor::scalar(row)};
}

TEST(Session, OutlivesItsPlanAndRecoversFromABadIndex) {
  Session session = must(Session::create(small_plan(), {.threads = 2}));
  EXPECT_TRUE(is_invalid(session.run_on(inputs_picking(3)), "step 'row' (Gather): an index is out of range"));
  EXPECT_THAT(must(session.run_on(inputs_picking(-2)))[0].to_vector<float>(),
              ::testing::ElementsAre(2.5f, 0));
  EXPECT_EQ(session.steps()[0].macs, 12);
}

TEST(Session, RefusesWrongInputsAndOptions) {
  Session session = must(Session::create(small_plan()));
  EXPECT_TRUE(is_invalid(session.run_on(std::vector{Tensor::scalar(1.0f), Tensor::scalar(1.0f)}),
                         "must be float32 3x2"));
  EXPECT_TRUE(is_invalid(Session::create(small_plan(), {.threads = 0}), "0 threads"));
}

// A graph of steps that each join two earlier tensors, or view one.
Plan random_plan(Dice& dice) {
  Plan plan{.tensors = {{{DType::kUint8, {dice.between(0, 300)}}}}, .inputs = {{"x", 0}}};
  for (TensorId next = 1; next < 40; ++next) {
    const auto earlier = [&] {
      return static_cast<TensorId>(dice.between(std::max<int64_t>(int64_t{next} - 6, 0), next - 1));
    };
    const TensorId a = earlier(), b = earlier();
    const bool views = dice.between(0, 3) == 0;
    plan.tensors.push_back(
        {views ? plan.tensors[a].type : TensorType{DType::kUint8, {dice.between(0, 900)}}});
    plan.steps.push_back(views ? Plan::Step{"", ops::Reshape{}, {a}, {next}}
                               : Plan::Step{"", ops::Concat{}, {a, b}, {next}});
    if (dice.between(0, 9) == 0) plan.outputs.push_back({"y", next});
  }
  return plan;
}

TEST(Arena, NoTensorIsOverwrittenWhileItIsNeeded) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    Dice dice(seed);
    const Plan plan = random_plan(dice);
    const runtime::ArenaLayout layout = runtime::lay_out_arena(plan);
    std::vector<TensorId> arena(layout.bytes);
    const auto region = [&](TensorId id) {
      return std::span(arena).subspan(layout.offsets[layout.owners[id]], plan.tensors[id].type.bytes());
    };
    const auto is_intact = [&](TensorId id) {
      return std::ranges::count(region(id), layout.owners[id]) == std::ssize(region(id));
    };
    for (const Plan::Step& step : plan.steps) {
      std::ranges::fill(region(step.outputs[0]), layout.owners[step.outputs[0]]);
      for (const TensorId input : step.inputs) ASSERT_TRUE(is_intact(input)) << "seed " << seed;
    }
    for (const Plan::Binding& output : plan.outputs) ASSERT_TRUE(is_intact(output.tensor)) << "seed " << seed;
    ASSERT_TRUE(is_intact(0)) << "seed " << seed;
  }
}

TEST(Arena, AChainNeedsRoomForItsInputAndTwoTensors) {
  Plan plan{.tensors = std::vector<Plan::Value>(100, {{DType::kFloat32, {256}}}),
            .inputs = {{"x", 0}},
            .outputs = {{"y", 99}}};
  for (TensorId id = 1; id < 100; ++id) plan.steps.push_back({"", ops::Unary{}, {id - 1}, {id}});
  EXPECT_EQ(runtime::lay_out_arena(plan).bytes, 3 * 1024);
}

}  // namespace
}  // namespace edgewise::testing
