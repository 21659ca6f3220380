#include "engine/plan/file_header.h"
#include "engine/plan/plan_file.h"
#include "support/results.h"
#include "support/small_plan.h"

namespace edgewise::testing {
namespace {

Result<Plan> reparse(std::span<const std::byte> bytes) { return parse_plan(FileBytes::copy_of(bytes)); }

TEST(PlanFile, ComesBackAsItWasWritten) {
  const std::vector<std::byte> bytes = serialize_plan(small_plan());
  const Plan plan = must(reparse(bytes));
  EXPECT_EQ(serialize_plan(plan), bytes);
  EXPECT_EQ(plan.steps[0].op.as<ops::Conv>()->clamp, ops::Clamp{.low = 0});
  EXPECT_THAT(plan.tensors[2].constant->to_vector<float>(), ::testing::ElementsAre(1, 2, -3, 4));
  EXPECT_THAT(plan.notes, ::testing::ElementsAre("a note"));
}

TEST(PlanFile, AnyChangedByteOrLengthIsRefused) {
  std::vector<std::byte> bytes = serialize_plan(small_plan());
  for (size_t i = 0; i < bytes.size(); i += i < 200 || i + 200 > bytes.size() ? 1 : 37) {
    bytes[i] ^= std::byte{0x80};
    EXPECT_FALSE(reparse(bytes).ok()) << "byte " << i;
    bytes[i] ^= std::byte{0x80};
    EXPECT_FALSE(reparse(std::span(bytes).first(i)).ok()) << "length " << i;
  }
}

// The small plan, with the constant as a further output.
Plan plan_storing(const Tensor& constant, const std::optional<NarrowStorage>& storage) {
  Plan plan = small_plan();
  plan.outputs.push_back({"constant", static_cast<TensorId>(plan.tensors.size())});
  plan.tensors.push_back({constant.type(), constant, storage});
  return plan;
}

TEST(PlanFile, NarrowConstantsComeBackWhole) {
  const Tensor halves = Tensor::list<float>({0.5f, -65504, 0x1p-24f}),
               nibbles = Tensor::list<int8_t>({-8, 7, -1});
  const Tensor scales = Tensor::of<float>({2, 2}, {1, 2, 0.5f, 4}),
               zeros = Tensor::of<float>({2, 2}, {0, 1, -8, 0});
  const auto in_blocks = [&](int8_t last) {
    return std::pair(Tensor::of<float>({2, 3}, {1, -2, 4, 0, 7.5f, 4.0f * static_cast<float>(last)}),
                     std::optional(NarrowStorage::in_blocks(
                         Tensor::of<int8_t>({2, 3}, {1, -2, 3, -8, 7, last}), scales, zeros, 2)));
  };
  for (const auto& [constant, storage] : {std::pair(halves, NarrowStorage::of(halves)),
                                          {nibbles, NarrowStorage::of(nibbles)},
                                          in_blocks(-3),
                                          in_blocks(100)}) {
    const std::vector<std::byte> bytes = serialize_plan(plan_storing(constant, storage));
    EXPECT_EQ(bytes[offsetof(PlanHeader, version)], std::byte{2});
    const Plan plan = must(reparse(bytes));
    EXPECT_EQ(plan.tensors.back().constant->to_vector<float>(), constant.to_vector<float>());
    EXPECT_EQ(serialize_plan(must(parse_plan_description(FileBytes::copy_of(bytes)))), bytes);
  }
}

TEST(PlanFile, OnlyWhatLosesNothingIsStoredNarrow) {
  EXPECT_FALSE(NarrowStorage::of(Tensor::list<float>({0.1f})));
  EXPECT_FALSE(NarrowStorage::of(Tensor::list<int8_t>({8})));
  EXPECT_EQ(serialize_plan(small_plan())[offsetof(PlanHeader, version)], std::byte{1});
  const Tensor nibbles = Tensor::list<int8_t>({1, 2});
  EXPECT_TRUE(is_invalid(
      reparse(serialize_plan(plan_storing(Tensor::list<float>({1, 2}), NarrowStorage::of(nibbles)))),
      "does not suit its type"));
}

TEST(PlanFile, ALaterVersionIsNamed) {
  std::vector<std::byte> bytes = serialize_plan(small_plan());
  bytes[offsetof(PlanHeader, version)] = std::byte{3};
  EXPECT_TRUE(is_unsupported(reparse(bytes), "format version 3"));
}

TEST(PlanFile, GoodChecksumsDoNotSaveAStepThatLeavesItsTensors) {
  const auto broken = [](auto damage) {
    Plan plan = small_plan();
    damage(plan);
    return reparse(serialize_plan(plan));
  };
  EXPECT_TRUE(is_invalid(broken([](Plan& p) {
                           p.tensors[4].type.shape = {2, 2};
                         }),
                         "do not follow from the inputs"));
  EXPECT_TRUE(is_invalid(broken([](Plan& p) { p.tensors[0].type.shape = {3, 9}; }), "do not fit"));
  EXPECT_TRUE(is_invalid(broken([](Plan& p) { std::swap(p.steps[0], p.steps[1]); }), "before it is written"));
  EXPECT_TRUE(is_invalid(broken([](Plan& p) { p.steps[0].outputs = {2}; }), "written twice"));
  EXPECT_TRUE(is_invalid(broken([](Plan& p) { p.steps[0].inputs = {0}; }), "cannot take 1 inputs"));
  EXPECT_TRUE(is_invalid(broken([](Plan& p) { p.outputs[0].tensor = 99; }), "tensor 99"));
  EXPECT_TRUE(
      is_invalid(broken([](Plan& p) { p.tensors[3].type.shape = {1 << 20}; }), "outside the weights"));
}

TEST(Attributes, AMissingOneKeepsItsDefaultAndAnUnknownOneIsRefused) {
  const Op op = must(Op::parse("Pool", {{"window.rows.size", {3}}, {.name = "kind", .word = "average"}}));
  EXPECT_EQ(op.as<ops::Pool>()->kind, ops::PoolKind::kAverage);
  EXPECT_EQ(op.as<ops::Pool>()->geometry.window, (ops::Window{{.size = 3}}));
  EXPECT_TRUE(is_unsupported(Op::parse("Pool", {{"novelty", {1}}}), "attribute"));
  EXPECT_TRUE(is_unsupported(Op::parse("Pool", {{.name = "kind", .word = "median"}}), "'kind'"));
  EXPECT_TRUE(is_unsupported(Op::parse("Novelty", {}), "'Novelty'"));
}

}  // namespace
}  // namespace edgewise::testing
