#include "engine/opencl/session.h"

#include "engine/opencl/placement.h"
#include "unit/engine/opencl/simulator.h"

namespace edgewise::opencl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Sessions : public Simulated {
 protected:
  Sessions() {
    for (const char* name : {"first", "second"}) {
      const TensorId x = two.plan.steps.empty() ? 0 : two.plan.steps[0].outputs[0];
      two.output(ops::Conv{}, {x, two.constant(random_tensor(dice, DType::kFloat32, {4, 4}, -2, 2)),
                               two.constant(random_tensor(dice, DType::kFloat32, {4}, -2, 2))});
      two.plan.steps.back().name = name;
    }
  }

  Session run(const PlanBuilder& builder) const {
    Session session = must(Session::create(builder.plan, setup));
    std::ranges::copy(builder.values[0].bytes(), session.input(0).begin());
    must(session.run());
    std::vector<Tensor> outputs;
    for (const Port& port : session.outputs()) {
      const std::span<const std::byte> bytes = session.output(outputs.size());
      std::ranges::copy(bytes, outputs.emplace_back(port.type).bytes().begin());
    }
    expect_outputs(builder, outputs);
    return session;
  }

  // Changes the second layer's launch.
  Result<void> run_spoilt(const std::function<void(Launch&)>& spoil) {
    int step = 0;
    return build(two,
                 [&](const Candidates& candidates) -> Result<KernelCandidate> {
                   KernelCandidate candidate = candidates[0];
                   if (++step == 2) spoil(candidate.launches[0]);
                   return candidate;
                 })
        ->run({});
  }

  TemporaryFolder folder;
  SessionSetup setup{.options = default_options(), .cache = {folder.path()}};
  Steps two{random_tensor(dice, DType::kFloat32, {2, 4}, -4, 4)};
};

TEST_F(Sessions, LeaveToTheCpuWhatHasNoKernel) {
  const TensorId whole = two.add(ops::Cast{DType::kInt64}, {two.plan.outputs[1].tensor});
  const TensorId squares =
      two.output(ops::MatMul{}, {whole, two.constant(random_tensor(dice, DType::kInt64, {4, 2}, -2, 2))});
  const TensorId real = two.add(ops::Cast{DType::kFloat32}, {squares});
  two.output(ops::Concat{1}, {real, two.add(ops::Unary{ops::UnaryKind::kNeg}, {real})});
  two.output(ops::Reshape{{4}}, {squares});

  const Placement placement = Placement::of(two.plan);
  EXPECT_THAT(placement.on_cpu, ElementsAre(false, false, true, true, true, false, false, true));
  EXPECT_EQ(placement.cpu_macs, 16);
  EXPECT_EQ(placement.device_macs, 64);
  EXPECT_THAT(run(two).steps()[3].kernel, StartsWith("cpu_"));
  setup.options.may_fall_back = false;
  EXPECT_TRUE(is_unsupported(Session::create(two.plan, setup), "(MatMul to int64)"));
}

TEST_F(Sessions, ReadNoImageOfTheBufferThatTheyWrite) {
  options.reading = MemoryType::kImages;
  Steps s(random_tensor(dice, DType::kFloat32, {2, 8}, -4, 4));
  const auto convolve = [&](TensorId x) {
    return s.add(ops::Conv{}, {x, s.constant(random_tensor(dice, DType::kFloat32, {8, 8}, -2, 2)),
                               s.constant(random_tensor(dice, DType::kFloat32, {8}, -2, 2))});
  };
  const TensorId first = convolve(0);
  s.output(ops::Concat{1}, {first, convolve(first)});
  int shared = 0;
  build(s, [&](const Candidates& candidates) -> Result<KernelCandidate> {
    for (const Launch& launch : candidates[0].launches) {
      const std::vector<const Operand*> operands = launch.operands();
      if (launch.kernel != "conv") continue;
      const bool is_shared = operands[0]->memory == operands[2]->memory;
      EXPECT_NE(operands[0]->is_image, is_shared);
      shared += is_shared;
    }
    return candidates[0];
  });
  EXPECT_EQ(shared, 1);
}

TEST_F(Sessions, CompileAndTuneOnce) {
  setup.load.tune = true;
  const Session first = run(two);
  EXPECT_GT(first.statistics().programs_compiled, 0);
  EXPECT_EQ(first.report().cache, CacheUse::kWritten);
  setup.load.tune = false;
  const Session second = run(two);
  EXPECT_EQ(second.statistics().programs_compiled, 0);
  EXPECT_EQ(second.report().cache, CacheUse::kMapped);
  EXPECT_TRUE(second.report().is_tuned);
  EXPECT_EQ(second.steps()[0].kernel, first.steps()[0].kernel);
  setup.options.checks_bounds = true;
  EXPECT_FALSE(run(two).report().is_tuned);
  setup.options.checks_bounds = setup.load.use_cache = false;
  EXPECT_FALSE(run(two).report().is_tuned);
}

TEST_F(Sessions, RebuildABinaryThatTheDriverRejects) {
  const Path path = must(Cache::path(run(two).device(), setup.cache));
  const uint64_t key = std::stoull(path.stem(), nullptr, 16);
  runtime::CacheContents file = runtime::read_cache_file(setup.cache, key).value();
  for (Tensor& entry : file.entries) entry = random_tensor(dice, DType::kUint8, {300}, 0, 255);
  must(runtime::write_cache_file(setup.cache, key, file));

  const Statistics again = run(two).statistics();
  EXPECT_EQ(again.programs_rejected, std::ssize(file.entries));
  EXPECT_EQ(again.programs_compiled, again.programs_rejected);
  EXPECT_EQ(run(two).statistics().programs_compiled, 0);
}

TEST_F(Sessions, SplitLaunchesUnderALimit) {
  Steps s(random_tensor(dice, DType::kFloat32, {2000}, -9, 9));
  s.output(ops::Unary{ops::UnaryKind::kNeg}, {0});
  EXPECT_EQ(run(s).statistics().launches, 1);
  setup.options.launch_seconds = 1e-9;
  EXPECT_GT(run(s).statistics().launches, 1);
}

TEST_F(Sessions, NameTheLayerThatLeavesItsTensor) {
  options.checks_bounds = true;
  const auto shorten = [](size_t argument) {
    return [argument](Launch& launch) {
      --std::get<Launch::Named>(launch.arguments[argument]).operand.shape[0];
    };
  };
  EXPECT_TRUE(run_spoilt([](Launch& /*launch*/) {}).ok());
  EXPECT_TRUE(fails(run_spoilt(shorten(0)), ErrorKind::kDevice,
                    "'second' (Conv): the kernel 'conv' reads outside its tensor 'x'"));
  EXPECT_TRUE(fails(run_spoilt(shorten(2)), ErrorKind::kDevice,
                    "'second' (Conv): the kernel 'conv' writes outside its tensor 'y'"));
}

// So an empty log in the other tests means something.
TEST_F(Sessions, AreWatchedForRaces) {
  if (setup.options.library.empty()) GTEST_SKIP() << "this is not Oclgrind";
  must(run_spoilt([](Launch& launch) { launch.define("get_global_id(axis)", "0"); }));
  EXPECT_THAT(findings(), HasSubstr("data race"));
}

TEST_F(Sessions, GiveTheLogOfAFailedBuild) {
  Launch launch("softmax", 4, {1, 1});
  const auto kernel = bench().plain.kernel_for(launch.define("LANES", "no_such_name"));
  ASSERT_TRUE(fails(kernel, ErrorKind::kDevice, "failed to build the kernel 'softmax'"));
  EXPECT_THAT(kernel.error().log(), HasSubstr("error"));
}

TEST(BufferPlan, SharesOnlyBetweenMemoriesThatAreNotNeededAtOnce) {
  Dice dice(3);
  std::vector<Operand> tensors;
  tensors.reserve(200);
  while (tensors.size() < 200) tensors.push_back(Operand::dense({DType::kUint8, {dice.between(1, 1000)}}));
  Uses uses;
  std::vector<size_t> last(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const size_t read = std::max<int64_t>(static_cast<int64_t>(i) - dice.between(1, 5), 0);
    uses.push_back({&tensors[read], &tensors[i]});
    last[i] = last[read] = i;
  }
  const BufferPlan plan = BufferPlan::of(uses);
  EXPECT_LE(plan.bytes.size(), 6);
  const auto buffer = [&](size_t i) { return plan.buffer_of.at(tensors[i].memory.get()); };
  for (size_t i = 0; i < tensors.size(); ++i) {
    EXPECT_GE(plan.bytes[buffer(i)], tensors[i].memory->bytes);
    for (size_t later = i + 1; later <= last[i]; ++later) EXPECT_NE(buffer(i), buffer(later));
  }
}

}  // namespace
}  // namespace edgewise::opencl
