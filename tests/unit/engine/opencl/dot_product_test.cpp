// Oclgrind has no integer dot products, so these tests wrap three of its entry points to stand in for the
// drivers that do.
#include <cstring>

#include "engine/opencl/tuner.h"
#include "unit/engine/opencl/simulator.h"

namespace edgewise::opencl {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

// A compiler declares only its own extension's functions, as their specifications define them, and only from
// some version of OpenCL C on.
struct Driver {
  std::string extensions, functions;
  cl_device_integer_dot_product_acceleration_properties_khr speed{};
  cl_device_integer_dot_product_capabilities_khr inputs =
      CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR;
};

constexpr const char* kProducts = R"(
static inline int products(int4 a, int4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
#define SIGNED(word) convert_int4(as_char4(word))
#define UNSIGNED(word) convert_int4(as_uchar4(word))
)";

Driver adreno() {
  return {"cl_khr_integer_dot_product cl_qcom_dot_product8", R"(
#if LANGUAGE >= 20
#define qcom_dot8_acc(a, b, sum) add_sat(products(SIGNED(a), UNSIGNED(b)), sum)
#endif
)"};
}

Driver mali() {
  return {"cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int8", R"(
#define arm_dot_acc(a, b, sum) (sum + products(convert_int4(a), convert_int4(b)))
)"};
}

Driver early_mali() {
  return {"cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int16", R"(
#define arm_dot(a, b) products(convert_int4(a), convert_int4(b))
)"};
}

Driver khronos(cl_device_integer_dot_product_acceleration_properties_khr speed) {
  return {"cl_khr_integer_dot_product cl_khr_fp16", R"(
#if LANGUAGE >= 30
#define __opencl_c_integer_dot_product_input_4x8bit_packed 1
#define dot_4x8packed_su_int(a, b) products(SIGNED(a), UNSIGNED(b))
#define dot_4x8packed_ss_int(a, b) products(SIGNED(a), SIGNED(b))
#endif
)",
          speed};
}

struct QuantizedLayer {
  int64_t outputs;
  ops::WindowAxis rows, columns;
  int64_t groups = 1, input_zero = 131;
  DType weights = DType::kInt8;
};

class DotProducts : public Simulated {
 protected:
  static constexpr ops::WindowAxis kPadded{3, 1, 1, 1, 1};

  DotProducts() { options.reading = MemoryType::kBuffers; }

  void pretend(const Driver& wanted) {
    driver = wanted;
    builds = 0;
    context.api.clGetDeviceInfo = device_info;
    context.api.clCreateProgramWithSource = program_with_source;
    context.api.clBuildProgram = build_program;
    context.dot_product = find_dot_product(context.api, context.id);
    // A binary that another driver built would hide this one's compiler.
    binaries_.emplace(context.device, std::nullopt);
    programs = &own_programs_.emplace(context, *binaries_, options.checks_bounds, bench().statistics);
  }

  // Its output is the sum itself, so that no rounding hides an error.
  void convolve(Steps& s, TensorId x, const QuantizedLayer& layer) {
    const Shape weights = {layer.outputs, s.shape(x)[3] / layer.groups, layer.rows.size, layer.columns.size};
    const int64_t limit = layer.weights == DType::kInt8 ? 128 : 255;
    s.output(
        sums_of({{layer.rows, layer.columns}, layer.groups, ops::Layout::kChannelsLast}, layer.input_zero),
        {x, s.constant(random_tensor(dice, layer.weights, weights, -limit, limit - 1)),
         s.constant(Tensor::list(std::vector(layer.outputs, 1.0f))),
         s.constant(Tensor({DType::kFloat32, {layer.outputs}}))});
  }
  static ops::QuantizedConv sums_of(const ops::ConvGeometry& geometry, int64_t input_zero) {
    return {geometry, input_zero, DType::kFloat32, {{}}};
  }
  Steps image(const Shape& shape) { return Steps(random_tensor(dice, DType::kUint8, shape, 0, 255)); }

  // Runs the plan with the tuner's choices, and gives the kernels of its convolutions.
  std::vector<std::string> expect_choices(const Steps& s, bool tunes = false) {
    Cache cache(context.device, std::nullopt);
    Tuner tuner(context, *programs, cache, 0, tunes, [] {});
    const auto pipeline = build(s, [&](const Candidates& candidates) { return tuner.choose(candidates); });
    must(pipeline->run({}));
    expect_outputs(s, pipeline->output_data);
    std::vector<std::string> kernels;
    for (const StepInfo& step : pipeline->infos) {
      if (step.op == ops::QuantizedConv::kName) kernels.push_back(step.kernel);
    }
    return kernels;
  }

  // Padding, strides, dilation, groups, every length of the last word, and views at odd addresses.
  Steps awkward_layers() {
    Steps s = image({2, 3, 4, 16});
    const auto channels = [&](int64_t first, int64_t count) {
      // A view needs an owner that is not the plan's input.
      const TensorId owner = s.add(ops::QuantizedAdd{0, 0, 0.5f, 0.5f, ops::Rounding::to_uint8(0)}, {0, 0});
      return s.add(ops::Slice::along(s.shape(0), 3, first, count), {owner});
    };
    convolve(s, 0, {9, kPadded, {2, 2, 2, 2, 1}});
    convolve(s, 0, {18, {}, {}, 2, 255});
    convolve(s, channels(1, 8), {9, kPadded, kPadded, 1, 0});
    convolve(s, channels(4, 10), {18, kPadded, kPadded, 2, 255});
    for (const int64_t count : {3, 6, 7})
      convolve(s, channels(16 - count, count), {9, kPadded, kPadded, 1, 7});
    return s;
  }

  static inline Driver driver;
  static inline int builds = 0;  // of programs that use dot products

 private:
  static cl_int device_info(cl_device_id id, cl_device_info what, size_t size, void* value, size_t* needed) {
    const auto answer = [&](const void* data, size_t bytes) {
      if (needed) *needed = bytes;
      if (value && size < bytes) return CL_INVALID_VALUE;
      if (value) std::memcpy(value, data, bytes);
      return CL_SUCCESS;
    };
    switch (what) {
      case CL_DEVICE_EXTENSIONS: return answer(driver.extensions.c_str(), driver.extensions.size() + 1);
      case CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR:
        return answer(&driver.inputs, sizeof driver.inputs);
      case CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR:
        return answer(&driver.speed, sizeof driver.speed);
      default: return bench().context.api.clGetDeviceInfo(id, what, size, value, needed);
    }
  }

  static cl_program program_with_source(cl_context handle, cl_uint /*count*/, const char** texts,
                                        const size_t* /*lengths*/, cl_int* status) {
    builds += std::strstr(texts[0], "#define DOT_PRODUCTS") != nullptr;
    const char* all[] = {kProducts, driver.functions.c_str(), texts[0]};
    return bench().context.api.clCreateProgramWithSource(handle, 3, all, nullptr, status);
  }

  // Oclgrind cannot run the generic pointers of OpenCL C 2.0, so the version only becomes a macro.
  static cl_int build_program(cl_program program, cl_uint count, const cl_device_id* ids, const char* flags,
                              void (*notify)(cl_program, void*), void* data) {
    const char* version = flags + std::strlen("-cl-std=CL");
    const std::string own = fmt::format("-cl-std=CL1.2 -w -DLANGUAGE={}{}", version[0], version[2]);
    return bench().context.api.clBuildProgram(program, count, ids, own.c_str(), notify, data);
  }

  std::optional<Cache> binaries_;
  std::optional<Programs> own_programs_;
};

TEST_F(DotProducts, GiveTheCpusSumsWithEachExtension) {
  options.checks_bounds = true;
  const Steps s = awkward_layers();
  for (const auto& [one, name] : {std::pair(adreno(), "_qcom_dot8"),
                                  {mali(), "_arm_dot_acc"},
                                  {early_mali(), "_arm_dot"},
                                  {khronos({.mixed_signedness_accelerated = CL_TRUE}), "_khr_dot_su"},
                                  {khronos({.signed_accelerated = CL_TRUE}), "_khr_dot_ss"}}) {
    pretend(one);
    EXPECT_THAT(expect_choices(s), Each(EndsWith(name)));
  }
}

TEST_F(DotProducts, GiveTheCpusSumsWithTheDevicesOwnExtension) {
  if (!context.dot_product) GTEST_SKIP() << "this device has no integer dot products";
  EXPECT_THAT(expect_every_candidate(awkward_layers()), Contains(EndsWith(context.dot_product->name)));
}

TEST_F(DotProducts, FillEveryTileAndApplyTheEpilogue) {
  pretend(mali());
  vector_width = 8;
  Steps s = image({1, 2, 3, 30});
  s.output(ops::QuantizedConv{{{{}, {2, 1, 1, 1, 0}}, 1, ops::Layout::kChannelsLast},
                              77,
                              DType::kUint8,
                              ops::Rounding::to_uint8(120),
                              {120, 7, 0.6f, 0.3f, ops::Rounding::to_uint8(90)}},
           {0, s.constant(random_tensor(dice, DType::kInt8, {30, 30, 1, 2}, -128, 127)),
            s.constant(Tensor::list(std::vector(30, 0.0013f))),
            s.constant(random_tensor(dice, DType::kFloat32, {30}, -9, 9)), 0});
  EXPECT_THAT(expect_every_candidate(s),
              ::testing::IsSupersetOf({"conv_6x4x8_arm_dot_acc", "conv_4x2x16_arm_dot_acc", "conv_4x2x8"}));
}

TEST_F(DotProducts, TakeScalesThatDynamicQuantizationComputes) {
  pretend(mali());
  options.checks_bounds = true;
  tolerance = 1e-5f;
  Tensor x = random_tensor(dice, DType::kFloat32, {5, 9}, -51, 204);
  x.values<float>()[0] = -51;
  x.values<float>()[1] = 204;
  Steps s(x);
  const TensorId quantized = s.add(ops::DynamicQuantize{}, {0}), scale = quantized + 1;
  const TensorId scales =
      s.add(ops::Binary{ops::BinaryKind::kMul}, {s.constant(Tensor::list<float>({0.5f, 3, 0.01f})), scale});
  s.output(sums_of({}, 0),
           {quantized, s.constant(random_tensor(dice, DType::kInt8, {3, 9}, -128, 127)), scales, scales});
  EXPECT_THAT(expect_choices(s), ElementsAre("conv_4x1x4_arm_dot_acc"));
}

// Floats would round these sums, and a longer one may saturate.
TEST_F(DotProducts, AreExactUpToTheLongestSum) {
  pretend(adreno());
  const auto dense = [&](int64_t inputs, int64_t highest_weight) {
    Steps s(random_tensor(dice, DType::kUint8, {1, inputs}, 255, 255));
    s.output(sums_of({}, 0),
             {0, s.constant(random_tensor(dice, DType::kInt8, {1, inputs}, -128, highest_weight)),
              s.constant(Tensor::list<float>({1})), s.constant(Tensor::list<float>({0}))});
    return s;
  };
  EXPECT_THAT(expect_choices(dense(65536, -127)), ElementsAre("conv_1x1x4_qcom_dot8"));
  build(dense(65796, -128), [](const Candidates& candidates) -> Result<KernelCandidate> {
    for (const KernelCandidate& candidate : candidates) EXPECT_THAT(candidate.name, Not(HasSubstr("dot")));
    return candidates[0];
  });
}

TEST_F(DotProducts, LeaveOtherLayersToFloats) {
  pretend(mali());
  Steps s = image({1, 2, 2, 8});
  convolve(s, 0, {8, kPadded, kPadded, 8});
  convolve(s, 0, {8, {}, {}, 4});
  convolve(s, 0, {.outputs = 4, .weights = DType::kInt16});
  EXPECT_THAT(expect_choices(s), ElementsAre("depthwise_2x4", "conv_4x1x4", "conv_4x1x4"));
}

TEST_F(DotProducts, AreLeftToTuningWhereTheyAreEmulated) {
  pretend(khronos({}));
  Steps s = image({1, 1, 1, 8});
  convolve(s, 0, {4});
  EXPECT_THAT(expect_choices(s), ElementsAre("conv_1x1x4"));
  EXPECT_EQ(builds, 0);
  expect_choices(s, true);
  EXPECT_GT(builds, 0);

  pretend(khronos({.signed_accelerated = CL_TRUE}));
  kind = DeviceKind::kCpu;
  EXPECT_THAT(expect_choices(s), ElementsAre("conv_1x1x4"));
}

TEST_F(DotProducts, NeedTheExtensionAndItsCapability) {
  pretend({"cl_khr_fp16 cl_qcom_dot_product8_other cl_arm_integer_dot_product_accumulate_int16"});
  EXPECT_FALSE(context.dot_product);
  pretend({.extensions = "cl_khr_integer_dot_product", .inputs = 0});
  EXPECT_FALSE(context.dot_product);
}

TEST_F(DotProducts, GiveWayToFloatsWhereTheDriverCannotBuildThem) {
  pretend({adreno().extensions, ""});
  Steps s = image({1, 1, 1, 8});
  convolve(s, 0, {4});
  convolve(s, 0, {4, kPadded, kPadded});
  EXPECT_THAT(expect_choices(s), ElementsAre("conv_1x1x4", "conv_1x1x4"));
  EXPECT_EQ(builds, 1);
  EXPECT_THAT(expect_choices(s, true), ElementsAre("conv_1x1x4", "conv_1x1x4"));
}

}  // namespace
}  // namespace edgewise::opencl
