#include "workflow/sweep/validation.h"

#include <algorithm>
#include <cmath>

#include "base/cpu.h"
#include "engine/ops/convolution.h"
#include "engine/plan/plan_file.h"
#include "evaluation/tasks/task.h"
#include "targets/backends/backend.h"

namespace edgewise {
namespace {

double finite_db(const Similarity& similarity) {
  return similarity.not_finite() > 0 ? -kExactDb : std::clamp(similarity.sqnr_db(), -kExactDb, kExactDb);
}

}  // namespace

Result<std::shared_ptr<FloatReference>> FloatReference::of(const Graph& graph, TestInputs test_inputs) {
  const Artifact ports{{graph.input_ports(), graph.output_ports()}};
  const auto reference = std::make_shared<FloatReference>();
  reference->plan_ = EW_TRY(plan_reference(EW_TRY(compile(graph, {.rewrite = false})), ports, best_isa()));
  reference->plan_.precision = precision_of(graph);
  reference->test_inputs_ = std::move(test_inputs);
  return reference;
}

Result<std::vector<Tensor>> FloatReference::outputs_for(int64_t inference, std::span<const Tensor> inputs) {
  constexpr int64_t kMostKeptBytes = int64_t{1} << 30;
  const std::lock_guard lock(mutex_);
  if (kept_.contains(inference)) return kept_.at(inference);
  std::vector<Tensor> outputs = EW_TRY(plan_.run(inference, inputs));
  for (const Tensor& output : outputs) kept_bytes_ += output.type().bytes();
  if (kept_bytes_ <= kMostKeptBytes) kept_[inference] = outputs;
  return outputs;
}

Result<Validation> FloatReference::validate(const Target& target, const Artifact& artifact,
                                            const Graph& variant, const Thresholds& thresholds,
                                            const Progress& progress) {
  const Precision precision = std::max({plan_.precision, precision_of(variant), precision_of(artifact)});
  const Reference reference{.run = std::bind_front(&FloatReference::outputs_for, this)};
  const std::optional<Plan> emulated = EW_TRY(plan_with_emulated_fp16(variant));
  return validate_outputs(
      target, {artifact, emulated, reference, test_inputs_, thresholds.with_defaults(precision)}, progress);
}

Result<std::vector<int64_t>> count_fp16_overflows(Plan emulated, const DataLoader& loader,
                                                  const Progress& progress) {
  // Storage alone is emulated, since sums in float16 take several times as long.
  for (Plan::Step& step : emulated.steps) {
    if (const auto* conv = step.op.as<ops::Conv>()) step.op = ops::Conv{conv->geometry, conv->clamp};
  }
  const Artifact artifact = EW_TRY(open_plan(FileBytes::copy_of(serialize_plan(emulated))));
  const auto digest = [](const SampleBatch& /*samples*/, const runner::Outputs& outputs) {
    Bytes bytes;
    for (const Tensor& output : outputs.tensors) {
      const int64_t count =
          std::ranges::count_if(output.to_vector<float>(), [](float value) { return !std::isfinite(value); });
      append_values(bytes, std::span(&count, 1));
    }
    return bytes;
  };
  const InferenceJob variant{artifact, {}, digest};
  Target host = EW_TRY(Target::host());
  host.load_options.use_cache = false;
  Journal journal;
  const Predictions fed =
      EW_TRY(std::move(run_inference(host, {&variant, 1}, {loader, journal, progress}).variants[0]));
  std::vector<int64_t> totals(artifact.outputs.size());
  EW_TRY(fed.for_each_chunk([&](std::span<const std::byte> counts) {
    for (int64_t i = 0, count = 0; !counts.empty(); totals[i++] += count)
      take_values(counts, std::span(&count, 1));
  }));
  return totals;
}

void add_fp16_overflows(std::span<const int64_t> counts, int64_t samples, Validation& validation) {
  for (size_t i = 0; i < counts.size(); ++i) {
    OutputCheck& output = validation.outputs[i];
    // An output such as a mask has infinities by design.
    if (counts[i] == 0 || output.similarity.compared() < output.similarity.elements()) continue;
    output.is_of_emulated_fp16 = true;
    output.misses.insert(
        output.misses.begin(),
        fmt::format(
            "with float16 storage, as on Arm or a GPU, {} values are NaN or infinite in all {} samples",
            counts[i], samples));
  }
}

Result<std::vector<LayerError>> layer_errors(const Graph& variant, const Graph& reference,
                                             TestInputs test_inputs, Target host, const Progress& progress) {
  constexpr int64_t kMostInferences = 2, kMostBytes = int64_t{1} << 30;
  int64_t bytes = 0;
  for (const Node& node : reference.nodes())
    bytes = saturating_add(bytes, reference.type(node.outputs[0]).bytes());
  if (bytes > kMostBytes)
    return invalid("their values come to over 1 GiB; validate --layers has no such limit");
  test_inputs.inferences = std::min(test_inputs.inferences, kMostInferences);
  host.load_options = {.use_cache = false};
  const LayerTrace trace = EW_TRY(trace_layers(
      host, {variant, {}, &reference, precision_of(variant), best_isa()}, test_inputs, progress));
  std::vector<LayerError> errors;
  for (const LayerCheck& layer : trace.layers)
    errors.push_back({layer.name, layer.op, finite_db(layer.similarity), trace.first_jump == errors.size()});
  return errors;
}

}  // namespace edgewise
