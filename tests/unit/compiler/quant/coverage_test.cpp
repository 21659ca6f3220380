// The quantized fractions of models that arrive quantized, in the forms that the importer gives them.
#include "compiler/quant/coverage.h"

#include "support/random_plan.h"

namespace edgewise::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

// A dense layer of 64 x 64 for a test to add, and then a float one of three times that size.
class QuantizedFractions : public ::testing::Test {
 protected:
  ValueId constant(DType dtype, const Shape& shape, int64_t low, int64_t high) {
    return graph.add_constant(random_tensor(dice, dtype, shape, low, high));
  }
  ValueId with_params(const Op& op, ValueId value, DType dtype) {
    return must(graph.add(op, {value, constant(DType::kFloat32, {}, 1, 1), constant(dtype, {}, 0, 0)}));
  }
  ValueId dequantized(ValueId value) {
    return with_params(ops::Dequantize{}, value, graph.type(value).dtype);
  }
  ValueId quantized_input() { return with_params(ops::Quantize{}, x, DType::kUint8); }
  ValueId dense(ValueId input, ValueId weights) {
    return must(
        graph.add(ops::Conv{}, {input, weights, constant(DType::kFloat32, {graph.shape(weights)[0]}, 0, 1)}));
  }

  void expect_a_quarter(ValueId first, QuantType type, double macs, double integer_macs) {
    dense(x, constant(DType::kFloat32, {9, 64}, -9, 9));  // it leads to no output
    graph.add_output("y", dense(first, constant(DType::kFloat32, {192, 64}, -9, 9)));
    const Coverage coverage = Coverage::of(graph);
    EXPECT_THAT(coverage.weights, ElementsAre(Pair(QuantType::kFloat32, 0.75), Pair(type, 0.25)));
    EXPECT_EQ(coverage.quantized_weights, 0.25);
    EXPECT_EQ(coverage.quantized_macs, macs);
    EXPECT_EQ(coverage.integer_macs, integer_macs);
  }

  Dice dice{0};
  Graph graph;
  ValueId x = must(graph.add_input("x", {DType::kFloat32, {1, 64}}));
};

TEST_F(QuantizedFractions, OfQdqAndQOperatorLayers) {
  const ValueId weights = dequantized(constant(DType::kInt8, {64, 64}, -127, 127));
  expect_a_quarter(dense(dequantized(quantized_input()), must(graph.add(ops::Transpose{{1, 0}}, {weights}))),
                   QuantType::kInt8, 0.25, 0.25);
}

TEST_F(QuantizedFractions, OfDynamicLayers) {
  const ValueId unused = constant(DType::kFloat32, {64}, 0, 0);
  const ValueId sums =
      must(graph.add(ops::QuantizedConv{.output = DType::kInt32},
                     {quantized_input(), constant(DType::kInt16, {64, 64}, -200, 55), unused, unused}));
  expect_a_quarter(must(graph.add(ops::Cast{DType::kFloat32}, {sums})), QuantType::kInt8, 0.25, 0.25);
}

TEST_F(QuantizedFractions, OfFourBitWeightsAlone) {
  expect_a_quarter(dense(x, dequantized(constant(DType::kUint8, {64, 64}, 0, 15))), QuantType::kInt4, 0.25,
                   0);
}

TEST_F(QuantizedFractions, OfFloat8Layers) {
  const ValueId scale = constant(DType::kFloat32, {}, 1, 1);
  const auto widened = [&](ValueId bits) { return must(graph.add(ops::FromFloat8{}, {bits, scale})); };
  expect_a_quarter(dense(widened(must(graph.add(ops::ToFloat8{}, {x, scale}))),
                         widened(constant(DType::kUint8, {64, 64}, 0, 100))),
                   QuantType::kFloat8, 0.25, 0);
}

TEST_F(QuantizedFractions, OfAQuantizedEmbeddingTable) {
  const ValueId ids = must(graph.add_input("ids", {DType::kInt64, {1}}));
  const ValueId rows = must(graph.add(ops::Gather{0}, {constant(DType::kUint8, {64, 64}, 0, 255), ids}));
  expect_a_quarter(dequantized(rows), QuantType::kInt8, 0, 0);
}

TEST_F(QuantizedFractions, CountSharedWeightsOnceAndTheirMacsEachTime) {
  const Tensor quantized = random_tensor(dice, DType::kInt8, {64, 64}, -127, 127);
  const ValueId once = dense(x, dequantized(graph.add_constant(quantized)));
  expect_a_quarter(dense(once, dequantized(graph.add_constant(quantized))), QuantType::kInt8, 0.4, 0);
}

}  // namespace
}  // namespace edgewise::testing
