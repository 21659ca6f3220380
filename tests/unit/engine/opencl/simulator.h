// These tests run on Oclgrind, which interprets kernels and reports races and bad accesses. With
// EDGEWISE_OPENCL set they run on that library's device instead.
#pragma once

#include <cmath>
#include <set>

#include "base/environment.h"
#include "engine/opencl/pipeline.h"
#include "support/random_plan.h"
#include "support/temporary_folder.h"

namespace edgewise::opencl {

using namespace edgewise::testing;

class Simulated : public ::testing::Test {
 protected:
  static Path log() {
    static const TemporaryFolder folder;
    return folder / "oclgrind.log";
  }

  static Options default_options() {
    if (environment_value("EDGEWISE_OPENCL")) return {};
    setenv("OCLGRIND_DATA_RACES", "1", 1);
    setenv("OCLGRIND_UNIFORM_WRITES", "1", 1);
    setenv("OCLGRIND_MAX_WGSIZE", "64", 1);
    setenv("OCLGRIND_LOG", log().c_str(), 1);
    return {.library = "/usr/lib/oclgrind/liboclgrind-rt.so"};
  }

  // One context for all tests, so that each program is built once.
  struct Bench {
    Context context = must(Context::open(default_options()));
    Cache cache{context.device, std::nullopt};
    Statistics statistics;
    Programs plain{context, cache, false, statistics}, checking{context, cache, true, statistics};
  };
  static Bench& bench() {
    static auto* const only = new Bench;  // a driver may be gone by the time that statics are destroyed
    return *only;
  }

  // What Oclgrind has reported since the last call.
  static std::string findings() {
    static size_t seen = 0;
    const std::string text = read_system_file(log());
    return text.substr(std::min(std::exchange(seen, text.size()), text.size()));
  }
  void TearDown() override { EXPECT_EQ(findings(), ""); }

  // As if on a device of this kind that likes vectors of this width.
  std::unique_ptr<Pipeline> build(const PlanBuilder& builder, const Pipeline::Chooser& choose) const {
    Context pretended = context;
    pretended.device.kind = kind;
    pretended.device.vector_width = vector_width;
    auto pipeline = std::make_unique<Pipeline>(pretended);
    Programs& shared = options.checks_bounds ? bench().checking : bench().plain;
    must(verify(builder.plan));
    must(pipeline->build(builder.plan, options, {}, programs ? *programs : shared, choose, [] {}));
    std::ranges::copy(builder.values[0].bytes(), pipeline->input_data[0].bytes().begin());
    return pipeline;
  }

  void expect_outputs(const PlanBuilder& builder, const std::vector<Tensor>& outputs) const {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::vector<float> actual = outputs[i].to_vector<float>();
      const std::vector<float> expected = builder.values[builder.plan.outputs[i].tensor].to_vector<float>();
      for (size_t at = 0; at < expected.size(); ++at) {
        if (actual[at] == expected[at] || (std::isnan(actual[at]) && std::isnan(expected[at]))) continue;
        ASSERT_NEAR(actual[at], expected[at], tolerance * std::max(1.0f, std::abs(expected[at])))
            << "element " << at << " of output " << i;
      }
    }
  }

  // Runs the plan until each step has used each of its kernel candidates, and gives their names.
  std::set<std::string> expect_every_candidate(const PlanBuilder& builder) const {
    std::set<std::string> names;
    for (size_t round = 0, rounds = 1; round < rounds && !HasFailure(); ++round) {
      const auto pipeline = build(builder, [&](const Candidates& candidates) -> Result<KernelCandidate> {
        rounds = std::max(rounds, candidates.size());
        return candidates[round % candidates.size()];
      });
      std::string taken;
      for (const StepInfo& step : pipeline->infos) taken += *names.insert(step.kernel).first + " ";
      SCOPED_TRACE(taken);
      must(pipeline->run({}));
      expect_outputs(builder, pipeline->output_data);
    }
    return names;
  }

  Context context = bench().context;
  Programs* programs = nullptr;  // for a test that changes the context's compiler
  Dice dice{7};
  Options options{.may_fall_back = false};
  DeviceKind kind = DeviceKind::kGpu;
  int64_t vector_width = 4;
  float tolerance = 0;
};

// A plan in which every step's result is an output.
struct Steps : PlanBuilder {
  using PlanBuilder::PlanBuilder;
  TensorId output(const Op& op, const std::vector<TensorId>& inputs) {
    plan.outputs.push_back({"y", add(op, inputs)});
    return plan.outputs.back().tensor;
  }
};

}  // namespace edgewise::opencl
