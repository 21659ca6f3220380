#include "targets/backends/plans.h"

#include <algorithm>

#include "base/text.h"
#include "engine/ops/float8.h"
#include "engine/ops/quantization.h"
#include "engine/plan/plan_file.h"

namespace edgewise {
namespace {

class PlanEngine : public Engine {
 public:
  PlanEngine(std::shared_ptr<EngineHandle> handle, const Artifact& artifact, runner::Loaded loaded)
      : handle_(std::move(handle)), outputs_(artifact.outputs), loaded_(std::move(loaded)) {}

  const runner::Loaded& loaded() const override { return loaded_; }

  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> /*bytes*/,
                                 const runner::Wanted& wanted) override {
    return handle_->post_for_outputs(runner::Run{0, samples, wanted}, outputs_, samples.count,
                                     samples.layout.batch);
  }

  Awaited<runner::Timings> start(const runner::Schedule& schedule) override {
    return handle_->time(schedule, loaded_.steps.size());
  }

 private:
  std::shared_ptr<EngineHandle> handle_;
  std::vector<Port> outputs_;
  runner::Loaded loaded_;
};

Artifact plan_artifact(const Plan& plan, const FileBytes& file) {
  Artifact artifact{{plan.input_ports(), plan.output_ports(), plan.notes}, file};
  for (const Plan::Step& step : plan.steps) {
    if (step.op.is<ops::ToFloat8>()) artifact.emulated_format = "float8";
    if (step.op.is<ops::Quantize>() && size_of(plan.tensors[step.outputs[0]].type.dtype) == 2)
      artifact.emulated_format = "int16";
  }
  if (!artifact.emulated_format.empty())
    artifact.notes.push_back(artifact.emulated_format +
                             " is emulated in float32: the accuracy is the format's, and the timing is not");
  return artifact;
}

}  // namespace

Result<Artifact> build_plan(const Model& model, const BuildOptions& options) {
  const Plan plan =
      EW_TRY(compile(EW_TRY(model.to_graph(options.import)), options.compile).within("{}", model.name()));
  return plan_artifact(plan, FileBytes::copy_of(serialize_plan(plan)));
}

Result<Artifact> open_plan(const FileBytes& file) { return plan_artifact(EW_TRY(parse_plan(file)), file); }

Result<void> choose_isa(const Device& device, const EngineRequest& request, EngineSetup& setup) {
  const runner::Machine& machine = device.machine();
  setup.isa = request.isa.value_or(setup.isa);
  if (std::ranges::count(machine.isas, setup.isa) > 0) return {};
  return invalid("its CPU ({}) lacks {}", machine.cpu, name_of(setup.isa))
      .hint("choose --isa from: {}", join(machine.isas, name_of<Isa>));
}

Result<runner::Load> store_plan(const Artifact& artifact, Connection& link, const EngineSetup& setup) {
  const Blob plan(Blob::Kind::kModel, artifact.file.bytes());
  EW_TRY(link.store(plan));
  return runner::Load{0, plan.key, setup.threads, setup.isa, setup.pinned_cores, setup.load};
}

std::unique_ptr<Engine> plan_engine(std::shared_ptr<EngineHandle> handle, const Artifact& artifact,
                                    runner::Loaded loaded) {
  return std::make_unique<PlanEngine>(std::move(handle), artifact, std::move(loaded));
}

}  // namespace edgewise
