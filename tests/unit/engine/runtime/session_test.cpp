#include "engine/runtime/session.h"

#include "engine/runtime/arena.h"
#include "support/guarded.h"
#include "support/random_plan.h"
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

// Views, overwriting and the arena against each step by itself on dense tensors.
TEST(Session, GivesWhatItsStepsGiveOneByOne) {
  int64_t views = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    Dice dice(seed);
    const RandomPlan random(dice, seed % 2);
    Session session = must(Session::create(random.plan, {.threads = static_cast<int>(1 + seed % 3)}));
    for (const StepInfo& step : session.steps()) views += step.kernel == "view" && step.op != "Reshape";
    const std::vector<Tensor> outputs = must(session.run_on({&random.values[0], 1}));
    for (size_t i = 0; i < outputs.size(); ++i) {
      ASSERT_EQ(outputs[i].to_vector<float>(),
                random.values[random.plan.outputs[i].tensor].to_vector<float>())
          << "seed " << seed;
    }
    ASSERT_TRUE(std::ranges::equal(session.input(0), random.values[0].bytes())) << "seed " << seed;
  }
  EXPECT_GT(views, 100);
}

TEST(Arena, ALineOfStepsNeedsRoomForItsInputAndTwoTensorsOrOneInPlace) {
  Plan plan{.tensors = std::vector<Plan::Value>(100, {{DType::kFloat32, {256}}}),
            .inputs = {{"x", 0}},
            .outputs = {{"y", 99}}};
  std::vector<runtime::Stage> stages;
  for (TensorId id = 1; id < 100; ++id) {
    plan.steps.push_back({"", ops::Unary{}, {id - 1}, {id}});
    stages.push_back({id - 1});
  }
  EXPECT_EQ(runtime::lay_out_arena(plan, runtime::find_views(plan), stages).bytes, 3 * 1024);
  for (runtime::Stage& stage : stages) stage.overwritable = {0};
  EXPECT_EQ(runtime::lay_out_arena(plan, runtime::find_views(plan), stages).bytes, 2 * 1024);
}

}  // namespace
}  // namespace edgewise::testing
