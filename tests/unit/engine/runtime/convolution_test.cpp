// Every kernel candidate of a convolution, on every available instruction set, matches the scalar kernels.
#include <set>

#include "engine/kernels/kernels.h"
#include "engine/runtime/conv/lookahead.h"
#include "engine/runtime/weight_store.h"
#include "support/random_plan.h"

namespace edgewise::testing {
namespace {

struct LayerShape {
  ops::ConvGeometry geometry;
  Shape image;              // but for its channels
  int64_t inputs, outputs;  // of a group
};

// Every fourth has enough weights to keep them narrow, and half are 3x3 with a stride of 1.
LayerShape dense_shape(uint32_t seed, Dice& dice) {
  const bool is_large = seed % 4 == 0, is_plain = seed / 4 % 2 == 0;
  const auto slide = [&] {
    return is_plain ? ops::WindowAxis{3, 1, 1, dice.between(0, 1), 1}
                    : ops::WindowAxis{dice.between(1, 3), dice.between(1, 2), dice.between(1, 2),
                                      dice.between(0, 1), 1};
  };
  const ops::ConvGeometry geometry{
      {slide(), slide()}, is_plain || is_large ? 1 : dice.between(1, 3), ops::Layout::kChannelsLast};
  const auto side = [&] { return seed == 1 ? 18 : dice.between(4, is_large ? 5 : 10); };
  return {geometry,
          {is_large ? 1 : dice.between(1, 2), side(), side()},
          is_large ? dice.between(1300, 2600) / geometry.window.area() : dice.between(1, 40),
          dice.between(is_large ? 28 : 1, is_large ? 40 : 80)};
}

// Half are depthwise, and the others have groups of a few channels.
LayerShape thin_shape(uint32_t seed, Dice& dice) {
  const auto slide = [&] {
    return ops::WindowAxis{dice.between(1, 7), dice.between(1, 2), dice.between(0, 3) ? 1 : 2,
                           dice.between(0, 4), 2};
  };
  const int64_t outputs = seed % 2 ? 1 : dice.between(2, 4),
                groups = dice.between(2, seed % 4 == 1 ? 300 : 30);
  return {{{slide(), slide()}, groups, ops::Layout::kChannelsLast},
          {dice.between(1, 2), 11, dice.between(11, 24)},
          dice.between(1, outputs),
          outputs};
}

// Some are wider than a strip, and some have strips of nothing but padding.
LayerShape depthwise_3x3_shape(uint32_t seed, Dice& dice) {
  const auto slide = [&] {
    return ops::WindowAxis{3, dice.between(1, 2), 1, dice.between(0, 3), dice.between(0, 3)};
  };
  ops::Window window{slide(), slide()};
  if (seed % 3 == 1) window.rows.size = dice.between(1, 2);
  if (seed % 8 == 0) (seed == 0 ? window.columns.pad_before : window.columns.pad_after) = 400;
  return {{window, dice.between(10, seed % 2 ? 300 : 50), ops::Layout::kChannelsLast},
          {dice.between(1, 2), dice.between(3, 6), dice.between(3, seed % 4 == 2 ? 200 : 12)},
          1,
          1};
}

// Windows that are wide for their maps, so that most taps lie on padding.
LayerShape atrous_shape(uint32_t seed, Dice& dice) {
  const auto slide = [&] {
    const int64_t dilation = dice.between(4, 7);
    return ops::WindowAxis{3, dice.between(0, 3) ? 1 : 2, dilation, dilation, dilation + dice.between(-1, 1)};
  };
  return {{{slide(), slide()}, 1, ops::Layout::kChannelsLast},
          {dice.between(1, 2), dice.between(6, 9), dice.between(6, 9)},
          8 * dice.between(8, seed % 4 ? 16 : 40),
          dice.between(1, 50)};
}

PlanBuilder random_layer(Dice& dice, LayerShape shape, DType weight_type, int64_t lowest, int64_t highest) {
  const bool is_integer_layer = weight_type == DType::kInt8;
  const ops::ConvGeometry& geometry = shape.geometry;
  const int64_t outputs = geometry.groups * shape.outputs;
  shape.image.push_back(geometry.groups * shape.inputs);
  PlanBuilder layer(random_tensor(dice, is_integer_layer ? DType::kUint8 : DType::kFloat32, shape.image, 0,
                                  is_integer_layer ? 255 : 3));
  const Shape taps{outputs, shape.inputs, geometry.window.rows.size, geometry.window.columns.size};
  const TensorId weights = layer.constant(random_tensor(dice, weight_type, taps, lowest, highest));
  const auto per_channel = [&] {
    return layer.constant(random_tensor(dice, DType::kFloat32, {outputs}, 1, 3));
  };
  if (!is_integer_layer) {
    const ops::Conv conv{geometry, {}, weight_type == DType::kFloat16};
    layer.plan.outputs = {{"y", layer.add(conv, {0, weights, per_channel()})}};
    return layer;
  }
  // Real outputs show every bit of the sums, and quantized ones can take other kernels.
  const int64_t zero = dice.between(0, 255);
  const float scale = 0.01f / std::sqrt(static_cast<float>(shape.inputs * geometry.window.area()));
  const TensorId quantized =
      layer.add(ops::QuantizedConv{geometry, zero, DType::kUint8, ops::Rounding::to_uint8(128)},
                {0, weights, layer.constant(Tensor::list(std::vector(outputs, scale))), per_channel()});
  layer.plan.outputs = {{"y", layer.add(ops::QuantizedConv{geometry, zero, DType::kFloat32, {{}}},
                                        {0, weights, per_channel(), per_channel()})},
                        {"quantized", quantized}};
  return layer;
}

// Returns the names of the kernels that ran, joined.
std::string check_all_choices(DType weight_type, int64_t lowest, int64_t highest, float tolerance,
                              decltype(&dense_shape) shape_of = dense_shape) {
  std::set<std::string> kernels;
  for (uint32_t seed = 0; seed < 16; ++seed) {
    Dice dice(seed);
    const PlanBuilder layer = random_layer(dice, shape_of(seed, dice), weight_type, lowest, highest);
    const std::vector<float> expected = layer.values.back().to_vector<float>();
    const float largest =
        std::abs(*std::ranges::max_element(expected, {}, [](float x) { return std::abs(x); }));
    for (const Isa isa : all_isas()) {
      for (int64_t choice = 0, choices = 1; choice < choices && isa != Isa::kScalar && cpu_supports(isa);
           ++choice) {
        runtime::WeightStore store;
        Session session = must(Session::create(layer.plan, {static_cast<int>(1 + (seed + choice) % 3), isa},
                                               std::vector(layer.plan.steps.size(), choice), store));
        choices = session.steps()[0].choices;
        kernels.insert(session.steps()[0].kernel);
        const std::vector<Tensor> outputs = must(session.run_on({&layer.values[0], 1}));
        const std::vector<float> actual = outputs[0].to_vector<float>();
        const auto is_near = [&](float a, float b) { return std::abs(a - b) <= tolerance * largest; };
        EXPECT_TRUE(std::ranges::equal(actual, expected, is_near))
            << "seed " << seed << ", " << session.steps()[0].kernel;
        if (outputs.size() == 1) continue;
        EXPECT_TRUE(
            std::ranges::equal(outputs[1].bytes(), layer.values[layer.plan.outputs[1].tensor].bytes()))
            << "seed " << seed << ", " << session.steps()[0].kernel;
      }
    }
  }
  return fmt::format("{}", fmt::join(kernels, " "));
}

class Convolution : public ::testing::Test {
  void SetUp() override {
    if (best_isa() == Isa::kScalar) GTEST_SKIP() << "this CPU has only the scalar kernels";
  }
};

using ::testing::HasSubstr;

TEST_F(Convolution, FloatsAgreeToRounding) {
  EXPECT_THAT(
      check_all_choices(DType::kFloat32, -3, 3, 2e-5f),
      AllOf(HasSubstr("gemm_f32"), HasSubstr("f2_f32"), HasSubstr("f4_f32"), HasSubstr("f4_lazy_f32")));
}

TEST_F(Convolution, Fp16WeightsStayNarrow) {
  const bool computes_in_fp16 = !kernels::kernels_for(best_isa()).gemm_f16.empty();
  const std::string kernels = check_all_choices(DType::kFloat16, -3, 3, 2e-5f);
  EXPECT_THAT(kernels, HasSubstr("_w16"));
  EXPECT_EQ(kernels.find("gemm_f16") != std::string::npos, computes_in_fp16);
}

TEST_F(Convolution, FullBytesAreExact) {
  EXPECT_THAT(check_all_choices(DType::kInt8, -128, 127, 0),
              AllOf(HasSubstr("f2_i16"), HasSubstr("f4_i16"), HasSubstr("_w8")));
}

// Weights of one sign reach the bounds that the fast methods have to prove.
TEST_F(Convolution, LargeSumsAndPairsAreExact) {
  check_all_choices(DType::kInt8, 120, 127, 0);
  check_all_choices(DType::kInt8, -65, -64, 0);
}

TEST_F(Convolution, SevenBitWeightsTakeByteKernels) {
  const bool has_byte_kernels = !kernels::kernels_for(best_isa()).gemm_u8.empty();
  EXPECT_EQ(check_all_choices(DType::kInt8, -64, 64, 0).find("gemm_u8") != std::string::npos,
            has_byte_kernels);
}

TEST_F(Convolution, TapsOnPaddingAreSkipped) {
  EXPECT_THAT(check_all_choices(DType::kFloat32, -3, 3, 0, atrous_shape), HasSubstr("taps_gemm_f32"));
  const bool has_byte_kernels = !kernels::kernels_for(best_isa()).gemm_u8.empty();
  EXPECT_EQ(
      check_all_choices(DType::kInt8, -64, 64, 0, atrous_shape).find("taps_gemm_u8") != std::string::npos,
      has_byte_kernels);
}

TEST_F(Convolution, ThinGroupsAreExact) {
  EXPECT_THAT(check_all_choices(DType::kFloat32, -3, 3, 0, thin_shape),
              AllOf(HasSubstr("depthwise_f32"), HasSubstr("thin_groups_f32")));
  const bool has_dots = kernels::kernels_for(best_isa()).depthwise_dots != nullptr;
  EXPECT_THAT(check_all_choices(DType::kInt8, -128, 127, 0, thin_shape),
              AllOf(HasSubstr(has_dots ? "depthwise_dot" : "depthwise_u8"), HasSubstr("thin_groups_u8")));
}

TEST_F(Convolution, Depthwise3x3IsExact) {
  EXPECT_THAT(check_all_choices(DType::kInt8, -128, 127, 0, depthwise_3x3_shape), HasSubstr("depthwise"));
}

TEST_F(Convolution, QuantizedThinGroupsReadFromARing) {
  for (const int64_t groups : {32, 16}) {
    Dice dice(0);
    PlanBuilder net(random_tensor(dice, DType::kUint8, {1, 56, 56, 32}, 0, 255));
    const auto constant = [&](DType dtype, const Shape& shape) {
      return net.constant(random_tensor(dice, dtype, shape, 0, 99));
    };
    const ops::WindowAxis three{3, 2, 1, 1, 1};
    const ops::QuantizedConv conv{
        {{three, three}, groups, ops::Layout::kChannelsLast}, 7, DType::kFloat32, {{}}};
    const TensorId y = net.add(conv, {net.add(ops::Lookup{}, {0, constant(DType::kUint8, {256})}),
                                      constant(DType::kInt8, {32, 32 / groups, 3, 3}),
                                      constant(DType::kFloat32, {32}), constant(DType::kFloat32, {32})});
    net.plan.outputs = {{"y", y}};
    Session session = must(Session::create(net.plan));
    EXPECT_TRUE(session.steps()[1].is_chained);
    EXPECT_EQ(must(session.run_on({&net.values[0], 1}))[0].to_vector<float>(),
              net.values[y].to_vector<float>());
  }
}

TEST(Lookahead, GivesTheNextBandsRowsThatAreInNoRing) {
  constexpr int64_t kSide = 128, kChannels = 64, kRow = kSide * kChannels;
  const ops::WindowAxis three{3, 1, 1, 1, 1};
  const ops::ImageShape image{2, kSide, kSide, kChannels};
  const runtime::ConvProblem p{image, image, {three, three}, 1, kChannels, kChannels, 0};
  std::vector<std::byte> memory(4 * kSide * kRow);  // the input's rows, and then the output's
  std::byte* const input = memory.data();
  using Rows = std::vector<std::pair<int64_t, int64_t>>;
  const auto rows_after = [&](int64_t first, const runtime::Ring& output_ring) {
    runtime::Lookahead ahead(p,
                             {.first = first,
                              .count = 4,
                              .inputs = {&input, 1},
                              .result = input + 2 * kSide * kRow,
                              .output_ring = output_ring},
                             3, 1, 1);
    Rows rows;
    for (auto part = ahead.take(SIZE_MAX); !part.empty(); part = ahead.take(SIZE_MAX))
      rows.emplace_back((part.data() - input) / kRow, part.size() / kRow);
    return rows;
  };
  EXPECT_EQ(rows_after(0, {}), (Rows{{3, 6}, {260, 4}}));
  EXPECT_EQ(rows_after(250, {input}), (Rows{{253, 3}}));
  EXPECT_EQ(rows_after(124, {}), Rows());
}

TEST_F(Convolution, LayersShareTransformedWeightsOnlyWhereTheirOwnAreOne) {
  Dice dice(0);
  PlanBuilder net(random_tensor(dice, DType::kFloat32, {1, 16, 16, 32}, 0, 3));
  const auto weights = [&] {
    return net.constant(random_tensor(dice, DType::kFloat32, {32, 32, 3, 3}, -3, 3));
  };
  const TensorId first = weights(), second = weights();
  const ops::WindowAxis three{3, 1, 1, 1, 1};
  for (const TensorId used : {first, second, first}) {
    const TensorId bias = net.constant(random_tensor(dice, DType::kFloat32, {32}, 0, 99));
    net.plan.outputs.push_back(
        {"y", net.add(ops::Conv{{{three, three}, 1, ops::Layout::kChannelsLast}}, {0, used, bias})});
  }
  runtime::WeightStore store;
  const std::vector<Tensor> outputs =
      must(must(Session::create(net.plan, {}, {}, store)).run_on({&net.values[0], 1}));
  EXPECT_EQ(
      std::ranges::count_if(store.entries(), [](const Tensor& entry) { return entry.elements() > 1000; }), 2);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_THAT(outputs[i].to_vector<float>(),
                ::testing::Pointwise(::testing::FloatNear(0.01f),
                                     net.values[net.plan.outputs[i].tensor].to_vector<float>()));
  }
}

TEST_F(Convolution, NibblesStayNarrow) {
  EXPECT_THAT(check_all_choices(DType::kInt8, -8, 7, 0), HasSubstr("_w4"));
}

}  // namespace
}  // namespace edgewise::testing
