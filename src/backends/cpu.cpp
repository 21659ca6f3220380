#include "backends/cpu.h"

#include <algorithm>

#include "base/text.h"
#include "plan/plan_file.h"

namespace edgewise {
namespace {

// Boards seldom have more fast cores than this, and a workstation's dozens only slow a small model down.
constexpr int64_t kMostDefaultThreads = 4;

class CpuEngine : public Engine {
 public:
  CpuEngine(std::unique_ptr<RunnerProcess> process, runner::Loaded loaded, const Artifact& artifact)
      : process_(std::move(process)),
        loaded_(std::move(loaded)),
        inputs_(artifact.inputs),
        outputs_(artifact.outputs) {}

  const runner::Loaded& loaded() const override { return loaded_; }

  Result<std::vector<Tensor>> run(std::vector<Tensor> inputs) override {
    TensorTypes expected;
    for (const Port& output : outputs_) expected.push_back(output.type);
    return call_for_tensors(runner::Run{std::move(inputs)}, expected);
  }

  Result<std::vector<Tensor>> run_pictures(const Tensor& pixels,
                                           const Normalization& normalization) override {
    assert(inputs_.size() == 1 && pixels.type().rank() == 2);
    const int64_t batches = divide_up(pixels.shape()[0], EW_TRY(ImageInput::of(inputs_[0])).batch);
    TensorTypes expected;
    for (const Port& output : outputs_) {
      expected.push_back({output.type.dtype, {batches, output.type.elements()}});
      EW_TRY(expected.back().check());
    }
    return call_for_tensors(runner::RunPictures{normalization, pixels}, expected);
  }

  Result<runner::Timings> benchmark(const runner::Benchmark& request) override {
    runner::Timings timings = EW_TRY(process_->call(request));
    const size_t steps = request.profile ? loaded_.steps.size() : 0;
    if (timings.run_seconds.empty() || timings.step_seconds.size() != steps) {
      return device_failure("the runner's timings are not those that were asked for");
    }
    return timings;
  }

 private:
  template <class Request>
  Result<std::vector<Tensor>> call_for_tensors(const Request& request, const TensorTypes& expected) {
    int64_t bytes = 0;
    for (const TensorType& type : expected) bytes = saturating_add(bytes, type.bytes());
    std::vector<Tensor> tensors = EW_TRY(process_->call(request, bytes)).tensors;
    if (!std::equal(tensors.begin(), tensors.end(), expected.begin(), expected.end(),
                    [](const Tensor& tensor, const TensorType& type) { return tensor.type() == type; })) {
      return device_failure("the runner's outputs are not those of the plan");
    }
    return tensors;
  }

  std::unique_ptr<RunnerProcess> process_;
  runner::Loaded loaded_;
  std::vector<Port> inputs_, outputs_;
};

Artifact plan_artifact(const Plan& plan, const FileBytes& file) {
  return {file, plan.input_ports(), plan.output_ports(), plan.notes};
}

Result<Artifact> build_plan(const Model& model, const BuildOptions& options) {
  const Plan plan =
      EW_TRY(compile(EW_TRY(model.to_graph(options.import)), options.compile).within("{}", model.name()));
  return plan_artifact(plan, FileBytes::copy_of(serialize_plan(plan)));
}

Result<Artifact> open_plan(const FileBytes& file) { return plan_artifact(EW_TRY(parse_plan(file)), file); }

Result<EngineSetup> probe_cpu(const Device& device, const EngineRequest& request) {
  const runner::Machine machine = EW_TRY(EW_TRY(device.start_runner())->call(runner::Hello{}));
  if (machine.isas.empty() || machine.cores < 1) return device_failure("the runner describes no usable CPU");
  const Isa isa = request.isa.value_or(machine.isas.back());
  if (std::find(machine.isas.begin(), machine.isas.end(), isa) == machine.isas.end()) {
    return invalid("its CPU ({}) lacks {}", machine.cpu, name_of(isa))
        .hint("choose --isa from: {}", join(machine.isas, name_of<Isa>));
  }
  return EngineSetup{machine.cpu, machine.cores,
                     request.threads.value_or(std::clamp<int64_t>(machine.big_cores, 1, kMostDefaultThreads)),
                     isa, request.load};
}

Result<std::unique_ptr<Engine>> load_plan(const Artifact& artifact, const Device& device,
                                          const EngineSetup& setup) {
  std::unique_ptr<RunnerProcess> process = EW_TRY(device.start_runner());
  const std::string_view file = artifact.file.text();
  for (size_t sent = 0; sent < file.size(); sent += runner::Upload::kPartBytes) {
    EW_TRY(process->call(runner::Upload{std::string(file.substr(sent, runner::Upload::kPartBytes))}));
  }
  runner::Loaded loaded = EW_TRY(process->call(runner::Load{setup.threads, setup.isa, setup.load}));
  return std::unique_ptr<Engine>(
      std::make_unique<CpuEngine>(std::move(process), std::move(loaded), artifact));
}

}  // namespace

const Backend kCpuBackend{.name = "cpu",
                          .extension = ".ewp",
                          .build = build_plan,
                          .is_artifact = is_plan_file,
                          .open_artifact = open_plan,
                          .probe = probe_cpu,
                          .load = load_plan};

}  // namespace edgewise
