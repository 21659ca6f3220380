// Each family of rewrite rules fires, declines where it would be wrong, and preserves the graph's outputs.
#include "compiler/graph/rules/rules.h"

#include "unit/compiler/graph_builder.h"

namespace edgewise::testing {
namespace {

using namespace rules;
using ops::UnaryKind;

class Rules : public GraphTest {
 protected:
  void expect_same_outputs(const Graph& rewritten, float tolerance = 1e-4f) {
    const std::vector<Tensor> inputs = random_inputs();
    EXPECT_THAT(run_graph(rewritten, inputs),
                ::testing::Pointwise(::testing::FloatNear(tolerance), run_graph(graph, inputs)));
  }
  // The operators that remain, once the outputs have been compared.
  std::string after(const std::vector<Rule>& rules, float tolerance = 1e-4f) {
    const Graph rewritten = must(rewrite(graph, rules));
    expect_same_outputs(rewritten, tolerance);
    return operators_of(rewritten);
  }
  void expect_declined(const std::vector<Rule>& rules) { EXPECT_EQ(after(rules, 0), operators_of(graph)); }

  ValueId image(int64_t channels = 4) { return input({1, channels, 6, 6}); }
  ValueId pad(ValueId x, float fill) { return node(ops::Pad{{0, 0, 1, 1}, {0, 0, 1, 1}}, {x, number(fill)}); }
  ValueId max_pool(ValueId x) { return node(ops::Pool{ops::PoolKind::kMax, {{{3}, {3}}}}, {x}); }
  ValueId mean(ValueId x, const Axes& axes) { return node(ops::Reduce{ops::ReduceKind::kMean, axes}, {x}); }
  ValueId layer_norm(ValueId x, const Axes& mean_axes, const Axes& variance_axes) {
    const ValueId centred = node(ops::Binary{ops::BinaryKind::kSub}, {x, mean(x, mean_axes)});
    const ValueId variance = mean(mul(centred, centred), variance_axes);
    return div(centred, unary(UnaryKind::kSqrt, add(variance, number(1e-5f))));
  }
  ValueId attention_weights() {
    const ValueId scores = node(ops::MatMul{}, {input({2, 5, 8}), input({2, 8, 5})});
    return node(ops::Softmax{}, {add(mul(scores, number(0.35f)), constant({5, 5}))});
  }

  ValueId with_params(const Op& op, ValueId x, float scale, const Tensor& zero_point) {
    return node(op, {x, number(scale), graph.add_constant(zero_point)});
  }
  ValueId qdq(ValueId x, float scale, const Tensor& zero_point = Tensor::scalar(uint8_t{128})) {
    return with_params(ops::Dequantize{}, with_params(ops::Quantize{}, x, scale, zero_point), scale,
                       zero_point);
  }
  ValueId int8_dense(ValueId x, const Tensor& weights) {
    const ValueId stored = graph.add_constant(weights.converted(DType::kInt8));
    const ValueId real = with_params(ops::Dequantize{}, stored, 0.001f, Tensor::scalar(int8_t{0}));
    return node(ops::Conv{}, {x, real, constant({weights.shape()[0]})});
  }
  std::string after_fusion(float tolerance) {
    const Graph fused = must(fuse(graph));
    expect_same_outputs(fused, tolerance);
    return operators_of(fused);
  }
};

TEST_F(Rules, FoldBatchNormAndReluIntoAConvolution) {
  output(relu(add(mul(conv(image(), 8), constant({8, 1, 1})), constant({8, 1, 1}))));
  EXPECT_EQ(after({fold_affine_into_producer, fuse_clamp}), "Conv");
}

TEST_F(Rules, KeepAConvolutionWhoseOwnResultIsAlsoNeeded) {
  const ValueId y = conv(image(), 8);
  output(y);
  output(relu(y));
  output(mul(y, constant({8, 1, 1})));
  expect_declined({fold_affine_into_producer, fuse_clamp});
}

TEST_F(Rules, KeepAScaleThatVariesAlongTheWidth) {
  output(mul(conv(image(), 4), constant({4})));
  expect_declined({fold_affine_into_producer});
}

TEST_F(Rules, FoldAnInputShiftIntoAnUnpaddedConvolution) {
  output(conv(add(image(), constant({4, 1, 1})), 8));
  EXPECT_EQ(after({fold_affine_into_reader}), "Conv");
}

TEST_F(Rules, KeepAnInputShiftThatThePaddingWouldMiss) {
  output(conv(add(image(), constant({4, 1, 1})), 8, 1));
  expect_declined({fold_affine_into_reader});
}

TEST_F(Rules, FuseAResidualButNotPastARelu) {
  const ValueId x = input({3, 8});
  output(add(dense(x, 8), x));
  output(add(relu(dense(x, 8)), x));
  EXPECT_EQ(after({fuse_clamp, fuse_residual}), "Conv Conv Binary");
}

TEST_F(Rules, FoldPaddingThatChangesNoResult) {
  output(conv(pad(image(), 0), 8));
  output(max_pool(pad(relu(image()), 0)));
  EXPECT_EQ(after({fold_pad_into_conv, fold_pad_into_max_pool}), "Conv Unary Pool");
}

TEST_F(Rules, KeepPaddingThatAWindowCanSee) {
  output(conv(pad(image(), 1), 8));
  output(max_pool(pad(image(), 0)));
  expect_declined({fold_pad_into_conv, fold_pad_into_max_pool});
}

TEST_F(Rules, CancelInverseTransposesAndMergeSlices) {
  const ValueId x = node(ops::Transpose{{2, 0, 1}}, {node(ops::Transpose{{1, 2, 0}}, {input({2, 3, 12})})});
  const ValueId odd = node(ops::Slice{{0, 0, 1}, {1, 1, 2}, {2, 3, 6}}, {x});
  output(node(ops::Slice{{0, 1, 5}, {1, 1, -2}, {2, 2, 3}}, {odd}));
  EXPECT_EQ(after({drop_identity, merge_movements}, 0), "Slice");
}

TEST_F(Rules, KeepMovementsThatPreserveOnlyTheShape) {
  output(node(ops::Transpose{{1, 0}}, {input({4, 4})}));
  output(node(ops::Slice{{3}, {-1}, {4}}, {input({4})}));
  expect_declined({drop_identity, merge_movements});
}

TEST_F(Rules, FoldAChannelShuffleUnlessAnotherReaderNeedsIt) {
  const ValueId grouped = node(ops::Transpose{{0, 2, 1}}, {input({5, 2, 6})});
  const ValueId shuffled = node(ops::Reshape{{5, 12}}, {grouped});
  output(dense(shuffled, 7));
  EXPECT_EQ(after({fold_shuffle_into_weights}), "Reshape Conv");
  output(shuffled);
  expect_declined({fold_shuffle_into_weights});
}

TEST_F(Rules, RecognizeSiluHardSwishAndGelu) {
  const ValueId x = input({64});
  output(mul(unary(UnaryKind::kSigmoid, x), x));
  output(mul(x, div(node(ops::Unary::clamping({0, 6}), {add(x, number(3))}), number(6))));
  output(mul(mul(x, number(0.5f)), add(unary(UnaryKind::kErf, div(x, number(std::sqrt(2.0f)))), number(1))));
  EXPECT_EQ(after({find_gated_activation}), "Unary Unary Unary");
}

TEST_F(Rules, KeepGatesWithOtherCoefficientsOrInputs) {
  const ValueId x = input({64});
  output(mul(unary(UnaryKind::kSigmoid, input({64})), x));
  output(mul(x, node(ops::Unary::clamping({0, 6}), {add(x, number(2.9f))})));
  expect_declined({find_gated_activation});
}

TEST_F(Rules, RecognizeLayerNorm) {
  output(add(mul(layer_norm(input({4, 16}), {1}, {1}), constant({16})), constant({16})));
  EXPECT_EQ(after({find_normalization, fold_affine_into_producer}), "Normalize");
}

TEST_F(Rules, KeepAMeanThatIsTakenOverAnotherAxis) {
  output(layer_norm(input({16, 16}), {0}, {1}));
  EXPECT_EQ(after({find_normalization}), "Reduce Binary Normalize");  // only the RMSNorm in it matches
}

TEST_F(Rules, FuseAttentionUnlessItsWeightsAreAnOutput) {
  const ValueId weights = attention_weights();
  output(node(ops::MatMul{}, {weights, input({2, 5, 8})}));
  EXPECT_EQ(after({find_attention}), "Transpose Attention");
  output(weights);
  expect_declined({find_attention});
}

TEST_F(Rules, PropagateQdqExactlyThroughMovementAndActivations) {
  const ValueId x = qdq(input({6, 20}), 0.03f, Tensor::scalar(int8_t{5}));
  output(qdq(unary(UnaryKind::kTanh, node(ops::Transpose{{1, 0}}, {x})), 0.01f));
  EXPECT_EQ(after_fusion(0), "Quantize Transpose Lookup Dequantize");
}

TEST_F(Rules, KeepDequantizeAboveNonzeroPaddingAndFunctionsOfTwoTensors) {
  output(pad(qdq(image(), 0.03f), 1));
  output(qdq(div(qdq(input({8}), 0.03f), constant({8}, 1, 2)), 0.03f));
  expect_declined({sink_dequantize, make_lookup_table});
}

TEST_F(Rules, FuseQdqLayersWithinOneQuantizationStep) {
  const ValueId x = qdq(input({16, 32}), 0.03f);
  const ValueId y = qdq(relu(int8_dense(x, random({32, 32}, -127, 127))), 0.02f);
  output(qdq(add(y, x), 0.05f));
  EXPECT_EQ(after_fusion(0.0501f), "Quantize QuantizedConv Dequantize");
}

TEST_F(Rules, KeepALayerInFloatIfItsAccumulatorCouldOverflow) {
  constexpr int64_t kInputs = 70'000;  // times 255 times 127 is over 2^31
  output(int8_dense(qdq(input({1, kInputs}), 0.03f), Tensor::of({1, kInputs}, Floats(kInputs, 127))));
  expect_declined({integer_conv});
}

TEST_F(Rules, KeepOnlyLargeWeightsQuantizedUnderFloatArithmetic) {
  output(int8_dense(input({2, 256}), random({128, 256}, -127, 127)));
  output(int8_dense(input({2, 32}), random({8, 32}, -127, 127)));
  EXPECT_EQ(after_fusion(1e-4f), "ScaledDense Conv");
}

TEST_F(Rules, TransposeOnlyAtTheEndsOfAConvolutionalNetwork) {
  const ValueId x = relu(conv(image(), 4, 1));
  output(max_pool(add(conv(x, 4, 1), x)));
  EXPECT_EQ(operators_of(must(to_channels_last(graph))), "Transpose Conv Unary Conv Binary Pool Transpose");
}

}  // namespace
}  // namespace edgewise::testing
