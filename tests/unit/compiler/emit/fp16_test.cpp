// With float16 emulated, every CPU gives what an engine that stores and sums in float16 would.
#include <cmath>

#include "compiler/emit/compile.h"
#include "engine/ops/all.h"
#include "engine/runtime/session.h"
#include "support/results.h"

namespace edgewise::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// A float32 row, some float16 operators, and a float32 row.
class Fp16Model {
 public:
  explicit Fp16Model(int64_t inputs) : last_(must(graph_.add_input("x", {DType::kFloat32, {1, inputs}}))) {
    cast(DType::kFloat16);
  }

  Fp16Model& cast(DType to) { return add(ops::Cast{to}, {last_}); }
  Fp16Model& unary(ops::UnaryKind kind) { return add(ops::Unary{kind}, {last_}); }
  Fp16Model& times(float factor) {
    return add(ops::Binary{ops::BinaryKind::kMul}, {last_, constant(Tensor::scalar(factor))});
  }
  Fp16Model& dense(const std::vector<float>& row) {
    return add(ops::Conv{},
               {last_, constant(Tensor::of({1, std::ssize(row)}, row)), constant(Tensor::list<float>({0}))});
  }
  Plan compiled(bool emulate) const {
    Graph graph = graph_;
    graph.add_output("y", must(graph.add(ops::Cast{DType::kFloat32}, {last_})));
    return must(compile(graph, {.emulate_fp16 = emulate}));
  }

 private:
  ValueId constant(const Tensor& tensor) {
    return graph_.add_constant(tensor.converted(graph_.type(last_).dtype));
  }
  Fp16Model& add(const Op& op, const ValueIds& inputs) {
    last_ = must(graph_.add(op, inputs));
    return *this;
  }

  Graph graph_;
  ValueId last_;
};

// The one output, on each instruction set.
std::vector<float> outputs_of(const Plan& plan, const std::vector<float>& x) {
  std::vector<float> outputs;
  for (const Isa isa : all_isas()) {
    if (!cpu_supports(isa)) continue;
    const Tensor inputs[] = {Tensor::of({1, std::ssize(x)}, x)};
    outputs.push_back(must(must(Session::create(plan, {.isa = isa})).run_on(inputs))[0].values<float>()[0]);
  }
  return outputs;
}

TEST(EmulateFp16, TensorsOverflowAndUnderflow) {
  Fp16Model model(1);
  model.unary(ops::UnaryKind::kExp).unary(ops::UnaryKind::kLog);
  EXPECT_THAT(outputs_of(model.compiled(false), {12}), Each(::testing::FloatNear(12, 1e-4f)));
  EXPECT_THAT(outputs_of(model.compiled(true), {12}), Each(INFINITY));
  EXPECT_THAT(outputs_of(model.compiled(true), {-18}), Each(-INFINITY));
  EXPECT_THAT(outputs_of(model.compiled(true), {11}), Each(11));
}

TEST(EmulateFp16, SumsOverflowThoughTheirResultFits) {
  Fp16Model model(3);
  model.dense({200, 200, -200});
  EXPECT_EQ(outputs_of(model.compiled(false), {200, 200, 200})[0], 40000);
  for (const Plan& plan : {model.compiled(true), must(emulate_fp16(model.compiled(false)))}) {
    EXPECT_THAT(outputs_of(plan, {200, 200, 200}), Each(INFINITY));
    EXPECT_THAT(outputs_of(plan, {100, 100, 100}), Each(20000));
  }
}

// The AArch64 kernels add blocks of 128 products in float32, and OpenCL then stores the sum in float16.
TEST(EmulateFp16, ALayersOutputOverflowsThoughNoBlockDoes) {
  Fp16Model model(256);
  model.dense(std::vector<float>(256, 16)).unary(ops::UnaryKind::kSqrt);
  const std::vector<float> x(256, 16);
  EXPECT_THAT(outputs_of(model.compiled(false), x), Each(256));
  EXPECT_THAT(outputs_of(must(emulate_fp16(model.compiled(false))), x), Each(INFINITY));
}

TEST(EmulateFp16, WhatTheModelKeepsInFloat32StaysSo) {
  Fp16Model model(1);
  model.dense({2}).cast(DType::kFloat32).times(1024).unary(ops::UnaryKind::kSqrt);
  for (const Plan& plan : {model.compiled(true), must(emulate_fp16(model.compiled(false)))})
    EXPECT_THAT(outputs_of(plan, {512}), Each(1024));
}

TEST(EmulateFp16, OnlyAnEmulatedPlanHasTheAttribute) {
  Fp16Model model(1);
  model.dense({2});
  for (const bool emulate : {false, true}) {
    std::vector<bool> parsed;
    for (const Plan::Step& step : model.compiled(emulate).steps) {
      if (!step.op.is<ops::Conv>()) continue;
      const Attributes attributes = step.op.attributes();
      EXPECT_EQ(std::ranges::count(attributes, "emulates_fp16", &Attribute::name), emulate);
      parsed.push_back(must(Op::parse("Conv", attributes)).as<ops::Conv>()->emulates_fp16);
    }
    EXPECT_THAT(parsed, ElementsAre(emulate));
  }
}

}  // namespace
}  // namespace edgewise::testing
