// Every kernel candidate of every step, against the CPU's scalar kernels.
#include "unit/engine/opencl/simulator.h"

// Oclgrind deletes an image as if it were a buffer.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer's name
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "new_delete_type_mismatch=0";
}

namespace edgewise::opencl {
namespace {

using ::testing::Contains;
using ::testing::StartsWith;
using Kernels = Simulated;

constexpr auto kFloat = DType::kFloat32;
constexpr auto kLast = ops::Layout::kChannelsLast;
constexpr ops::WindowAxis kThree{3, 1, 1, 1, 1};

struct Layer {
  Shape input;
  int64_t outputs;
  ops::WindowAxis rows, columns;
  int64_t groups = 1;

  Shape weights() const { return {outputs, input[3] / groups, rows.size, columns.size}; }
  ops::ConvGeometry geometry() const { return {{rows, columns}, groups, kLast}; }
};

// With a residual, a clamp and an activation.
Steps float_layer(Dice& dice, const Layer& layer) {
  Steps s(random_tensor(dice, kFloat, layer.input, -4, 4));
  const Tensor weights = random_tensor(dice, kFloat, layer.weights(), -2, 2);
  const Shape shape = must(layer.geometry().output_shape(s.values[0].type(), weights.type()));
  const TensorId sums =
      s.add(ops::Conv{layer.geometry(), {-60, 70}},
            {0, s.constant(weights), s.constant(random_tensor(dice, kFloat, {layer.outputs}, -9, 9)),
             s.constant(random_tensor(dice, kFloat, shape, -9, 9))});
  s.output(ops::Unary{ops::UnaryKind::kLeakyRelu, 0.5f}, {sums});
  return s;
}

TEST_F(Kernels, ConvolveWithEveryTile) {
  const Layer layers[] = {{{2, 4, 5, 6}, 15, {2, 2, 1, 1, 0}, {3, 1, 2, 2, 1}},
                          {{1, 3, 3, 8}, 32, {}, {}, 2}};
  for (const Layer& layer : layers) {
    const std::set<std::string> candidates = expect_every_candidate(float_layer(dice, layer));
    EXPECT_THAT(candidates,
                ::testing::IsSupersetOf({"conv_4x2x4", "conv_6x4x4", "conv_4x2x4_images", "fused"}));
  }
}

TEST_F(Kernels, ConvolveWithWideVectors) {
  vector_width = 16;
  options.reading = MemoryType::kBuffers;
  EXPECT_THAT(expect_every_candidate(float_layer(dice, {{1, 2, 3, 3}, 27, kThree, kThree})),
              Contains("conv_4x2x16"));
  EXPECT_THAT(expect_every_candidate(float_layer(dice, {{1, 2, 5, 19}, 19, kThree, kThree, 19})),
              Contains("depthwise_4x16"));
}

TEST_F(Kernels, ConvolveDepthwise) {
  EXPECT_THAT(expect_every_candidate(float_layer(dice, {{2, 3, 9, 8}, 8, kThree, kThree, 8})),
              Contains("depthwise_7x4_images"));
  options.reading = MemoryType::kBuffers;
  EXPECT_THAT(
      expect_every_candidate(float_layer(dice, {{1, 6, 9, 6}, 6, {3, 2, 2, 0, 3}, {5, 2, 2, 4, 1}, 6})),
      Contains("depthwise_1x4"));
}

TEST_F(Kernels, ConvolveByWinograd) {
  options.reading = MemoryType::kBuffers;
  tolerance = 2e-3f;
  const std::set<std::string> candidates =
      expect_every_candidate(float_layer(dice, {{1, 5, 6, 17}, 18, kThree, {3, 1, 1, 0, 1}}));
  EXPECT_THAT(candidates, Contains(StartsWith("winograd2_")));
  EXPECT_THAT(candidates, Contains(StartsWith("winograd4_")));
}

TEST_F(Kernels, KeepAnOutlierFromTheRestOfItsWinogradTile) {
  options = {.reading = MemoryType::kBuffers, .checks_bounds = true};
  tolerance = 2e-3f;
  const Layer layer{{1, 5, 22, 17}, 18, kThree, kThree};
  Tensor x = random_tensor(dice, kFloat, layer.input, -4, 4);
  for (int64_t column = 1; const float outlier : {-3.4e38f, INFINITY, NAN, -1e30f, -1e9f, 1e6f}) {
    x.values<float>()[(dice.between(0, 4) * 22 + column) * 17 + dice.between(0, 16)] = outlier;
    column += 4;
  }
  Steps s(x);
  s.output(ops::Conv{layer.geometry()}, {0, s.constant(random_tensor(dice, kFloat, layer.weights(), -1, 1)),
                                         s.constant(random_tensor(dice, kFloat, {18}, -9, 9))});
  for (const char* method : {"winograd2_", "winograd4_"}) {
    const auto pipeline = build(s, [&](const Candidates& candidates) -> Result<KernelCandidate> {
      return *std::ranges::find_if(
          candidates, [&](const KernelCandidate& candidate) { return candidate.name.starts_with(method); });
    });
    must(pipeline->run({}));
    expect_outputs(s, pipeline->output_data);
  }
}

TEST_F(Kernels, KeepNanInMaximaAndMinima) {
  Tensor x = random_tensor(dice, kFloat, {1, 4, 5, 6}, -9, 9);
  for (const int64_t at : {0, 37, 74, 119}) x.values<float>()[at] = NAN;
  Steps s(x);
  const TensorId pooled = s.output(ops::Pool{ops::PoolKind::kMax, {{kThree, kThree}, kLast}}, {0});
  EXPECT_TRUE(std::isnan(s.values[pooled].values<float>()[0]));
  s.output(ops::Pool{ops::PoolKind::kMax, {{{4}, {5}}, kLast}}, {0});
  for (const auto kind : {ops::ReduceKind::kMax, ops::ReduceKind::kMin}) {
    for (const int64_t axis : {1, 3}) s.output(ops::Reduce{kind, {axis}}, {0});
  }
  s.output(ops::Binary{ops::BinaryKind::kMax, {0, 6}}, {pooled, 0});
  s.output(ops::Quantize{}, {0, s.constant(Tensor::scalar(0.5f)), s.constant(Tensor::scalar<uint8_t>(20))});
  expect_every_candidate(s);
}

TEST_F(Kernels, ConvolveTransposed) {
  options.reading = MemoryType::kBuffers;
  Steps s(random_tensor(dice, kFloat, {2, 2, 3, 4}, -4, 4));
  for (int i = 0; i < 8; ++i) {
    const auto slide = [&] {
      return ops::WindowAxis{dice.between(2, 4), dice.between(1, 3), dice.between(1, 2), dice.between(0, 1),
                             dice.between(0, 1)};
    };
    const ops::ConvGeometry geometry{{slide(), slide()}, dice.between(1, 2), kLast};
    const Shape weights = {4, 3, geometry.window.rows.size, geometry.window.columns.size};
    s.output(ops::ConvTranspose{geometry, dice.between(0, 1), 0},
             {0, s.constant(random_tensor(dice, kFloat, weights, -2, 2)),
              s.constant(random_tensor(dice, kFloat, {3 * geometry.groups}, -9, 9))});
  }
  expect_every_candidate(s);
}

TEST_F(Kernels, GiveTheCpusQuantizedValues) {
  options.reading = MemoryType::kBuffers;
  Steps s(random_tensor(dice, DType::kUint8, {1, 3, 4, 6}, 0, 255));
  const ops::Rounding rounding = ops::Rounding::to_uint8(120);
  const ops::QuantizedAdd add{120, 7, 0.6f, 0.3f, ops::Rounding::to_uint8(90, {0, 200})};
  for (const int64_t groups : {1, 6}) {
    const Layer layer{s.shape(0), 6, kThree, kThree, groups};
    std::vector<TensorId> inputs = {0,
                                    s.constant(random_tensor(dice, DType::kInt8, layer.weights(), -127, 127)),
                                    s.constant(Tensor::list(std::vector(6, 0.0013f))),
                                    s.constant(random_tensor(dice, kFloat, {6}, -9, 9))};
    if (groups == 1) s.output(ops::QuantizedConv{layer.geometry(), 131, kFloat, {{}}}, inputs);
    inputs.push_back(0);
    s.output(ops::QuantizedConv{layer.geometry(), 131, DType::kUint8, rounding, add}, inputs);
  }
  s.output(add, {0, s.plan.outputs.back().tensor});
  s.output(ops::QuantizedAveragePool{{{{2, 1}, {2, 2}}, kLast}, 9, 0.5f, rounding}, {0});
  s.output(ops::QuantizedAveragePool{{{{3}, {4}}, kLast}, 9, 0.75f, rounding}, {0});
  const TensorId scale = s.constant(Tensor::scalar(0.25f));
  const TensorId real = s.output(ops::Dequantize{}, {0, scale, s.constant(Tensor::scalar<uint8_t>(3))});
  s.output(ops::Quantize{}, {real, s.constant(Tensor::scalar(0.5f)), s.constant(Tensor::scalar<int8_t>(20))});
  const auto per_block = [&] { return s.constant(random_tensor(dice, kFloat, {3, 2}, -2, 2)); };
  s.output(ops::ScaledDense{4},
           {real, s.constant(random_tensor(dice, DType::kInt8, {3, 6}, -8, 7)), per_block(), per_block(),
            s.constant(random_tensor(dice, kFloat, {3}, -9, 9))});
  expect_every_candidate(s);
}

TEST_F(Kernels, ApplyEpiloguesAndGates) {
  options.reading = MemoryType::kBuffers;
  Steps s(random_tensor(dice, DType::kUint8, {1, 3, 4, 6}, 0, 255));
  const std::vector<float> multipliers = {1, 0.5f, 2, 4, 0.25f, 8};
  for (const int64_t groups : {1, 6}) {
    const Layer layer{s.shape(0), 6, kThree, kThree, groups};
    const ops::Epilogue epilogue{
        multipliers, std::vector(6, 0.125f), 9, groups == 1, {ops::UnaryKind::kLeakyRelu, 0.25f}};
    s.output(
        ops::QuantizedConv{layer.geometry(), 131, DType::kUint8, ops::Rounding::to_uint8(70), {}, epilogue},
        {0, s.constant(random_tensor(dice, DType::kInt8, layer.weights(), -127, 127)),
         s.constant(Tensor::list(std::vector(6, 0x1p-11f))),
         s.constant(random_tensor(dice, kFloat, {6}, -9, 9)), 0});
  }
  s.output(ops::QuantizedMul{100, 0, 0.25f, ops::Rounding::to_uint8(70)},
           {0, s.constant(Tensor::list(multipliers))});
  expect_every_candidate(s);
}

TEST_F(Kernels, QuantizeDynamicallyWithScalesThatFp16WouldLose) {
  options.precision = Precision::kFp16;
  options.reading = MemoryType::kBuffers;
  tolerance = 1e-5f;
  for (const auto& [low, high] : {std::pair(-51, 204), {7, 255}, {-255, -3}, {0, 0}}) {
    Tensor x = random_tensor(dice, kFloat, {1, 7, 8, 5}, low, high);
    std::ranges::copy(std::array<float, 2>{static_cast<float>(low), static_cast<float>(high)},
                      &x.values<float>()[99]);
    Steps s(x);
    const TensorId quantized = s.output(ops::DynamicQuantize{}, {0}), scale = quantized + 1,
                   zero_point = quantized + 2;
    const TensorId padded = s.output(ops::Pad{{0, 1, 1, 0}, {0, 1, 1, 0}}, {quantized, zero_point});
    const TensorId scales = s.add(ops::Binary{ops::BinaryKind::kMul},
                                  {s.constant(Tensor::list<float>({1e-3f, 3e-8f, 1.0001f})), scale});
    const Layer layer{s.shape(padded), 3, {3}, {3}};
    s.output(
        ops::QuantizedConv{layer.geometry(), 0, kFloat, {{}}},
        {padded, s.constant(random_tensor(dice, DType::kInt8, layer.weights(), -127, 127)), scales, scales});
    expect_every_candidate(s);
  }
}

TEST_F(Kernels, MultiplyMatricesAndAttend) {
  tolerance = 1e-5f;
  Steps s(random_tensor(dice, kFloat, {2, 1, 5, 3}, -2, 2));
  const auto any = [&](const Shape& shape) { return s.constant(random_tensor(dice, kFloat, shape, -2, 2)); };
  s.output(ops::MatMul{}, {0, any({3, 3, 9})});
  s.output(ops::MatMul{}, {0, any({3, 2})});
  s.output(ops::Attention{0.3f}, {0, any({2, 7, 3}), any({7, 6}), any({2, 1, 1, 7})});
  s.output(ops::Attention{0.3f, {0.5f, 0.25f, 0x1p-5f, 0.5f, 100}}, {0, any({2, 7, 3}), any({7, 6})});
  expect_every_candidate(s);
}

TEST_F(Kernels, Pool) {
  tolerance = 1e-6f;
  Steps s(random_tensor(dice, kFloat, {2, 7, 8, 5}, -9, 9));
  for (int i = 0; i < 8; ++i) {
    const auto slide = [&] {
      return ops::WindowAxis{dice.between(2, 3), dice.between(1, 3), dice.between(1, 2), dice.between(0, 1),
                             dice.between(0, 1)};
    };
    s.output(ops::Pool{i % 3 == 0 ? ops::PoolKind::kMax : ops::PoolKind::kAverage,
                       {{slide(), slide()}, kLast, dice.coin(), dice.coin()}},
             {0});
  }
  s.output(ops::Pool{ops::PoolKind::kAverage, {{{7}, {8}}, kLast}}, {0});
  EXPECT_THAT(expect_every_candidate(s), Contains("reduce_16x4"));
}

TEST_F(Kernels, ShareLongLinesAmongWorkItems) {
  tolerance = 1e-5f;
  Steps s(random_tensor(dice, kFloat, {2, 1, 2, 771}, -5, 5));
  const TensorId gains = s.constant(random_tensor(dice, kFloat, {771}, -2, 2));
  s.output(ops::Softmax{}, {0});
  s.output(ops::Normalize{1e-5f}, {0, gains, gains});
  s.output(ops::Reduce{ops::ReduceKind::kMax, {0, 3}}, {0});
  s.output(ops::Reduce{ops::ReduceKind::kMean, {3}}, {0});
  EXPECT_THAT(expect_every_candidate(s), ::testing::IsSupersetOf({"softmax_64x4", "normalize_lines_16x4",
                                                                  "reduce_64x4", "softmax_1x4"}));
}

TEST_F(Kernels, NormalizeGroupsAndFoldShortLines) {
  tolerance = 1e-5f;
  Steps s(random_tensor(dice, kFloat, {2, 6, 9, 6}, 1, 3));
  const TensorId gains = s.constant(random_tensor(dice, kFloat, {6}, -2, 2));
  s.output(ops::Normalize{1e-3f, true, 2, kLast, {0, 2}}, {0, gains, gains});
  s.output(ops::Normalize{1e-3f, true, 3}, {0, gains, gains});
  s.output(ops::Normalize{1e-3f, false}, {0, gains, gains});
  s.output(ops::Softmax{true}, {0});
  s.output(ops::Reduce{ops::ReduceKind::kProd, {2}}, {0});
  s.output(ops::Reduce{ops::ReduceKind::kMin, {}}, {0});
  expect_every_candidate(s);
}

TEST_F(Kernels, ResampleAlongAxes) {
  tolerance = 1e-5f;
  Steps s(random_tensor(dice, kFloat, {1, 4, 5, 6}, -9, 9));
  for (const auto kind :
       {ops::Interpolation::kNearest, ops::Interpolation::kLinear, ops::Interpolation::kCubic})
    s.output(ops::Resize{{1, 2, 10, 6}, {1, 0.5f, 2, 1}, {0, 0, 0, 0}, {1, 1, 1, 1}, {kind}}, {0});
  for (const auto mode : {ops::PadMode::kConstant, ops::PadMode::kReflect})
    s.output(ops::Pad{{0, 1, 0, 2}, {0, 2, 1, 0}, mode}, {0, s.constant(Tensor::scalar(7.0f))});
  s.output(ops::Gather{2}, {0, s.constant(Tensor::of<int64_t>({2, 2}, {4, -5, 2, 2}))});
  expect_every_candidate(s);
}

TEST_F(Kernels, ComputeEveryFunction) {
  tolerance = 1e-5f;
  Steps s(Tensor::list<float>({-30, -2.5f, -0.7f, 0, 0.5f, 1.5f, NAN}));
  const TensorId other = s.constant(Tensor::list<float>({4, 2, -0.3f, 1, 0.5f, -2, 1}));
  for (size_t i = 0; i < names_of(ops::UnaryKind{}).size(); ++i) {
    const auto kind = static_cast<ops::UnaryKind>(i);
    if (kind != ops::UnaryKind::kNot && kind != ops::UnaryKind::kBitwiseNot)
      s.output(ops::Unary{kind, 0.2f, 0.6f}, {0});
  }
  for (size_t i = 0; i < names_of(ops::BinaryKind{}).size(); ++i) {
    const auto kind = static_cast<ops::BinaryKind>(i);
    if (kind < ops::BinaryKind::kAnd || kind > ops::BinaryKind::kShiftRight)
      s.output(ops::Binary{kind}, {0, other});
  }
  const TensorId mask = s.output(ops::Unary{ops::UnaryKind::kNot}, {s.output(ops::Cast{DType::kBool}, {0})});
  s.output(ops::Select{}, {mask, other, 0});
  s.output(ops::Cast{DType::kFloat16}, {0});
  s.output(ops::Expand{{2, 7}}, {0});
  expect_every_candidate(s);
}

TEST_F(Kernels, FollowTheViewsOfRandomPlansWithinBounds) {
  options.checks_bounds = true;
  for (int i = 0; i < 12 && !HasFailure(); ++i) {
    SCOPED_TRACE(i);
    const RandomPlan random(dice, i % 3 == 0);
    const auto pipeline =
        build(random, [&](const Candidates& candidates) -> Result<KernelCandidate> { return candidates[0]; });
    must(pipeline->run({}));
    expect_outputs(random, pipeline->output_data);
  }
}

TEST_F(Kernels, StoreFp16BetweenSteps) {
  options = {.precision = Precision::kFp16, .reading = MemoryType::kImages};
  Steps s(Tensor::of<float>({1, 1, 1, 4}, {2049, 1, 0, 0}));
  const TensorId weights =
      s.constant(Tensor::of<float>({4, 4}, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0, 0}));
  const TensorId bias = s.constant(Tensor({kFloat, {4}}));
  s.output(ops::Conv{}, {s.add(ops::Conv{}, {0, weights, bias}), weights, bias});
  const auto pipeline =
      build(s, [](const Candidates& candidates) -> Result<KernelCandidate> { return candidates[0]; });
  must(pipeline->run({}));
  // 2049 is rounded where it is stored between the steps, but not as a sum or an output.
  EXPECT_THAT(pipeline->output_data[0].to_vector<float>(), ::testing::ElementsAre(2048, 1, 0, 2049));
}

}  // namespace
}  // namespace edgewise::opencl
