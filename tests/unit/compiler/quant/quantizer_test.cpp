// The mathematics of post-training quantization, from a range to a whole QDQ graph.
#include "compiler/quant/quantizer.h"

#include "compiler/quant/calibration/collectors.h"
#include "compiler/quant/equalization/equalize.h"
#include "unit/compiler/graph_builder.h"

namespace edgewise::testing {
namespace {

using ::testing::Each;
using Signedness = QuantTarget::Signedness;

constexpr ActivationFormat kSymmetric{QuantType::kInt8, false, Signedness::kEither},
    kAsymmetric{QuantType::kInt8, true, Signedness::kEither};

void expect_params(const ActivationFormat& format, const Range& range, float scale, int zero_point,
                   DType dtype) {
  const QuantParams params = format.params_for(range);
  EXPECT_FLOAT_EQ(params.scale, scale);
  EXPECT_EQ(params.zero_point, zero_point);
  EXPECT_EQ(params.dtype, dtype);
}

TEST(ScaleAndZeroPoint, FollowTheRangeAndTheTarget) {
  expect_params(kAsymmetric, {-1, 4}, 5.0f / 255, 51, DType::kUint8);
  expect_params(kSymmetric, {-4, 1}, 4.0f / 127, 0, DType::kInt8);
  expect_params(kSymmetric, {0, 6}, 6.0f / 255, 0, DType::kUint8);
  expect_params({QuantType::kInt8, false, Signedness::kSigned}, {0, 6}, 6.0f / 127, 0, DType::kInt8);
  expect_params({QuantType::kInt8, false, Signedness::kUnsigned}, {-4, 1}, 4.0f / 127, 128, DType::kUint8);
  expect_params({QuantType::kInt16, true, Signedness::kEither}, {-1, 4}, 5.0f / 65535, 13107, DType::kUint16);
  expect_params({QuantType::kFloat8, false, Signedness::kEither}, {-7, 1}, 7.0f / 448, 0, DType::kUint8);
}

TEST(ScaleAndZeroPoint, StayUsableForDegenerateRanges) {
  expect_params(kAsymmetric, {0, 0}, 1, 0, DType::kUint8);
  expect_params(kAsymmetric, {-3, 0}, 3.0f / 255, 255, DType::kUint8);
  const float tiny = kSymmetric.params_for({-1e-40f, 0}).scale;
  EXPECT_TRUE(std::isnormal(tiny * tiny));
}

// Seeded samples of a Laplace distribution, whose tails make clipping worthwhile.
class RangeCalibration : public ::testing::Test {
 protected:
  RangeCalibration() {
    Dice dice(2);
    for (float& x : values) x = std::log(dice.real(1e-9f, 1)) * (dice.coin() ? 1 : -1);
  }
  Range range_by(CalibrationMethod method, double percentile = 100) const {
    HistogramCollector collector;
    collector.add(values);
    return choose_range(collector.finish(), {method, percentile}, kSymmetric);
  }
  double sqnr_within(const Range& range) const {
    const float scale = range.magnitude() / 127;
    Floats quantized = values;
    for (float& x : quantized) x = std::clamp(std::nearbyint(x / scale), -128.0f, 127.0f) * scale;
    return sqnr(values, quantized);
  }
  int64_t clipped_by(const Range& range) const {
    return std::ranges::count_if(values, [&](float x) { return x < range.low || x > range.high; });
  }

  Floats values = Floats(100'000);
};

TEST_F(RangeCalibration, MinMaxIsExact) {
  EXPECT_EQ(range_by(CalibrationMethod::kMax).low, std::ranges::min(values));
  EXPECT_EQ(range_by(CalibrationMethod::kMax).high, std::ranges::max(values));
}

TEST_F(RangeCalibration, PercentileClipsNoMoreThanItsShare) {
  const int64_t clipped = clipped_by(range_by(CalibrationMethod::kPercentile, 99));
  EXPECT_LE(clipped, 1000);
  EXPECT_GE(clipped, 950);
}

TEST_F(RangeCalibration, MseIsAsGoodAsABruteForceSearch) {
  const double chosen = sqnr_within(range_by(CalibrationMethod::kMse));
  EXPECT_GT(chosen, sqnr_within(range_by(CalibrationMethod::kMax)));
  for (int threshold = 5; threshold < 15; ++threshold)
    EXPECT_GT(chosen + 0.1, sqnr_within({0, static_cast<float>(threshold)})) << threshold;
}

TEST_F(RangeCalibration, ExtrapolationLeavesRoomOnlyWhereFewValuesWereSeen) {
  const auto magnitudes = [&](size_t count) {
    HistogramCollector collector;
    collector.add(std::span(values).first(count));
    const Histogram histogram = collector.finish();
    const RangeChoice choice{.rule = CalibrationMethod::kMax, .percentile = 100, .extrapolates = true};
    return std::pair(choose_range(histogram, choice, kSymmetric).magnitude(), histogram.range.magnitude());
  };
  const auto [of_few, seen_in_few] = magnitudes(500);
  EXPECT_GT(of_few, 1.1f * seen_in_few);
  const auto [of_many, seen_in_many] = magnitudes(values.size());
  EXPECT_EQ(of_many, seen_in_many);
}

TEST_F(RangeCalibration, EntropyDropsAnOutlierAndClipsAtMostATenthOfAPercent) {
  values[0] = 100;
  const Range range = range_by(CalibrationMethod::kEntropy);
  EXPECT_LT(range.high, 25);
  EXPECT_LE(clipped_by(range), 100);
}

// One dense layer, on inputs that are correlated, of uneven sizes, and not centred.
class WeightQuantization : public GraphTest {
 protected:
  static constexpr int64_t kSamples = 256, kColumns = 64, kRows = 16;
  static constexpr WeightFormat kInt4Blocks{.type = QuantType::kInt4, .block = 32};

  WeightQuantization() {
    output(dense(input({kSamples, kColumns}), kRows));
    for (int64_t sample = 0; sample < kSamples; ++sample) {
      const Floats sources = random({4}).to_vector<float>();
      for (int64_t c = 0; c < kColumns; ++c)
        x.push_back((1 + sources[c % 4] + dice.real(-0.2f, 0.2f)) * (c % 16 == 0 ? 8 : 1));
    }
    const CalibrationData data{1, kSamples, [&](int64_t) {
                                 return std::vector{Tensor::of({kSamples, kColumns}, x)};
                               }};
    statistics = must(Statistics::gather(graph, data, CalibrationDetail::kMoments, 1, ignore_progress));
  }

  Layer layer() const { return layers_of(graph)[0]; }
  QuantizedWeights quantize(const WeightFormat& format, const Scheme& scheme = {},
                            const Floats& min_scales = {}) const {
    return quantize_weights({layer(), format, scheme, statistics.layers.data(), {}, min_scales});
  }
  static float scale_at(const QuantizedWeights& q, size_t index) {
    return q.scales.values<float>()[index * q.scales.elements() / q.values.elements()];
  }
  static Floats dequantized(const QuantizedWeights& q) {
    Floats weights = q.values.to_vector<float>();
    const Floats zero_points = q.zero_points.to_vector<float>();
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] = (weights[i] - zero_points[i * zero_points.size() / weights.size()]) * scale_at(q, i);
      if (!q.input_factors.empty()) weights[i] *= q.input_factors[i % kColumns];
    }
    return weights;
  }
  Floats outputs_of(const Floats& weights, const Tensor& bias) const {
    return must(apply_op(ops::Conv{},
                         {Tensor::of({kSamples, kColumns}, x), Tensor::of({kRows, kColumns}, weights), bias}))
        .to_vector<float>();
  }
  Floats reference() const { return outputs_of(layer().weights.to_vector<float>(), layer().bias); }
  double int4_sqnr(const Scheme& scheme) const {
    const QuantizedWeights q = quantize(kInt4Blocks, scheme);
    EXPECT_THAT(q.values.to_vector<float>(), Each(::testing::AllOf(::testing::Ge(-8), ::testing::Le(7))));
    return sqnr(reference(), outputs_of(dequantized(q), q.bias));
  }
  // The largest mean error of any output channel.
  double worst_mean_error(const Scheme& scheme) const {
    const QuantizedWeights q = quantize(kInt4Blocks, scheme);
    const Floats expected = reference(), actual = outputs_of(dequantized(q), q.bias);
    std::vector<double> means(kRows);
    for (size_t i = 0; i < actual.size(); ++i) means[i % kRows] += (actual[i] - expected[i]) / kSamples;
    return std::max(std::ranges::max(means), -std::ranges::min(means));
  }

  Floats x;
  Statistics statistics;
};

TEST_F(WeightQuantization, RoundsToNearestInEveryFormat) {
  const Floats weights = layer().weights.to_vector<float>();
  const std::pair<WeightFormat, Shape> cases[] = {
      {{}, {kRows, 1}},
      {{.per_tensor = true}, {1, 1}},
      {{.is_unsigned = true}, {kRows, 1}},
      {kInt4Blocks, {kRows, 2}},
      {{.type = QuantType::kInt4, .block = 16, .is_asymmetric = true}, {kRows, 4}}};
  for (const auto& [format, scales] : cases) {
    const QuantizedWeights q = quantize(format);
    ASSERT_EQ(q.scales.shape(), scales);
    const Floats actual = dequantized(q);
    for (size_t i = 0; i < weights.size(); ++i) ASSERT_NEAR(actual[i], weights[i], 0.5001f * scale_at(q, i));
  }
}

TEST_F(WeightQuantization, MapsEachChannelsLargestWeightTo127) {
  const Floats values = quantize({}).values.to_vector<float>();
  for (int64_t row = 0; row < kRows; ++row) {
    const auto [low, high] = std::ranges::minmax(std::span(values).subspan(row * kColumns, kColumns));
    EXPECT_EQ(std::max(-low, high), 127);
  }
}

TEST_F(WeightQuantization, RaisesAScaleToTheMinimumThatTheBiasNeeds) {
  Floats min_scales(kRows), expected = quantize({}).scales.to_vector<float>();
  min_scales[3] = expected[3] = 0.5f;
  EXPECT_EQ(quantize({}, {}, min_scales).scales.to_vector<float>(), expected);
}

TEST_F(WeightQuantization, BoundsPairSumsSoThatSixteenBitsCannotSaturate) {
  const auto largest_sum = [](const QuantizedWeights& q) {
    const Floats values = q.values.to_vector<float>();
    float largest = 0;
    for (size_t i = 0; i < values.size(); i += 2)
      largest = std::max(largest, std::abs(values[i] + values[i + 1]));
    return largest;
  };
  EXPECT_GT(largest_sum(quantize({})), 128);
  EXPECT_LE(largest_sum(quantize({.bounds_pair_sums = true})), 128);
  EXPECT_LE(largest_sum(quantize({.bounds_pair_sums = true}, {.clips = true, .uses_gptq = true})), 128);
}

TEST_F(WeightQuantization, BiasCorrectionRemovesTheMeanError) {
  EXPECT_GT(worst_mean_error({}), 0.1);
  EXPECT_LT(worst_mean_error({.corrects_bias = true}), 1e-4);
  EXPECT_LT(worst_mean_error({.corrects_bias = true, .uses_awq = true, .uses_gptq = true}), 1e-4);
}

TEST_F(WeightQuantization, GptqAwqAndClippingEachBeatRoundToNearest) {
  const double nearest = int4_sqnr({});
  EXPECT_GT(int4_sqnr({.uses_gptq = true}), nearest + 3);
  EXPECT_GT(int4_sqnr({.uses_awq = true}), nearest + 1);
  EXPECT_GT(int4_sqnr({.clips = true}), nearest + 1);
}

class WholeGraph : public GraphTest {
 protected:
  // Two layers, with channels between them that differ a hundredfold and matter equally.
  void add_uneven_layers(const Op& activation) {
    Tensor first = random({16, 32}), second = random({8, 16});
    for (int64_t i = 32; i < first.elements(); ++i) first.values<float>()[i] /= 100;
    for (int64_t i = 0; i < second.elements(); i += 16) second.values<float>()[i] /= 100;
    const ValueId hidden =
        node(ops::Conv{}, {input({64, 32}), graph.add_constant(first), constant({16}, 0, 0.01f)}, "first");
    output(node(ops::Conv{},
                {node(activation, {hidden}), graph.add_constant(second), constant({8}, 0, 0.01f)}, "second"));
  }
  Variant variant(std::string_view recipe) {
    return must(apply_recipe(*must(find_recipe(recipe)), graph, options));
  }
  double sqnr_of(const Graph& changed) {
    const std::vector<Tensor> inputs = random_inputs();
    return sqnr(run_graph(graph, inputs), run_graph(changed, inputs));
  }
  Equalized equalized(bool per_tensor) {
    return must(equalize(graph, *must(calibrator.statistics_of(graph, CalibrationDetail::kRanges)),
                         *options.target, per_tensor));
  }

  Calibrator calibrator{
      {4, 256, [this](int64_t) { return random_inputs(); }}, CalibrationDetail::kMoments, 1, ignore_progress};
  RecipeOptions options{.calibrator = &calibrator};
};

TEST_F(WholeGraph, EqualizationRescalesNarrowChannelsAndPreservesTheFunction) {
  options.target = must(find_quant_target("qnn"));  // where a Mul would not be free
  add_uneven_layers(ops::Unary::clamping({.low = 0}));
  for (const bool per_tensor : {false, true}) {
    const Equalized result = equalized(per_tensor);
    EXPECT_THAT(result.factors[0], Each(1));
    EXPECT_GT(result.factors[1][5], 4 * result.factors[1][0]);
    EXPECT_EQ(operators_of(result.graph), operators_of(graph));
    EXPECT_GT(sqnr_of(result.graph), 120);
  }
}

TEST_F(WholeGraph, EqualizationSmoothsWithAMulWhereScalingDoesNotCommute) {
  add_uneven_layers(ops::Unary{ops::UnaryKind::kSilu});
  const Equalized result = equalized(false);
  EXPECT_EQ(operators_of(result.graph), "Conv Unary Binary Conv");
  EXPECT_GT(sqnr_of(result.graph), 120);
}

TEST_F(WholeGraph, EqualizationLeavesAGraphOutputAlone) {
  add_uneven_layers(ops::Unary::clamping({.low = 0}));
  output(graph.nodes()[0].outputs[0]);
  EXPECT_GT(sqnr_of(equalized(true).graph), 120);
}

TEST_F(WholeGraph, Int8BeatsMinMaxOnUnevenChannels) {
  add_uneven_layers(ops::Unary::clamping({.low = 0}));
  EXPECT_GT(sqnr_of(variant("int8").graph), sqnr_of(variant("int8-max").graph) + 10);
}

TEST_F(WholeGraph, MixedPrecisionLeavesTheNamedLayerAndTheOutputInFloat) {
  output(dense(dense(input({4, 32}), 16, "first"), 8, "second"));
  const std::string layer = "Quantize Dequantize Dequantize Dequantize Conv";  // input, weights and bias
  EXPECT_EQ(operators_of(variant("int8-max").graph), layer + " " + layer);
  options.keep_float = {"sec*"};
  EXPECT_EQ(operators_of(variant("int8-max").graph), layer + " Conv");
}

}  // namespace
}  // namespace edgewise::testing
