#include "workflow/steps/validate.h"

#include <mutex>

#include "compiler/emit/fp16.h"
#include "engine/ops/convolution.h"
#include "engine/plan/plan_file.h"
#include "evaluation/tasks/task.h"
#include "evaluation/validation/layers.h"

namespace edgewise {
namespace {

double finite_db(const Similarity& similarity) {
  return similarity.not_finite() > 0 ? -kExactDb : std::clamp(similarity.sqnr_db(), -kExactDb, kExactDb);
}

Result<std::optional<Plan>> emulated_fp16(const GraphOrPlan& network) {
  if (network.graph) return plan_with_emulated_fp16(*network.graph);
  const Plan plan = EW_TRY(network.unoptimized_plan());
  return precision_of(plan) == Precision::kFloat32 ? std::nullopt : std::optional(EW_TRY(emulate_fp16(plan)));
}

}  // namespace

Result<Plan> GraphOrPlan::unoptimized_plan() const {
  return graph ? compile(*graph, {.rewrite = false}) : parse_plan(plan);
}

Result<Precision> GraphOrPlan::precision() const {
  return graph ? precision_of(*graph) : precision_of(EW_TRY(unoptimized_plan()));
}

Result<Reference> network_reference(const GraphOrPlan& network, const std::vector<Port>& inputs,
                                    const std::vector<Port>& outputs, bool is_self_check) {
  Reference reference = EW_TRY(plan_reference(EW_TRY(network.unoptimized_plan()), {{inputs, outputs}},
                                              is_self_check ? Isa::kScalar : best_isa()));
  reference.kind = is_self_check ? "self" : "model";
  reference.precision = EW_TRY(network.precision());
  return reference;
}

Reference memoized(Reference reference) {
  constexpr int64_t kMaxBytes = int64_t{1} << 30;
  struct Memo {
    std::mutex mutex;
    std::map<int64_t, std::vector<Tensor>> outputs;
    int64_t bytes = 0;
  };
  reference.run = [run = reference.run, memo = std::make_shared<Memo>()](
                      int64_t inference, std::span<const Tensor> inputs) -> Result<std::vector<Tensor>> {
    const std::lock_guard lock(memo->mutex);
    if (memo->outputs.contains(inference)) return memo->outputs.at(inference);
    std::vector<Tensor> outputs = EW_TRY(run(inference, inputs));
    for (const Tensor& output : outputs) memo->bytes += output.type().bytes();
    if (memo->bytes <= kMaxBytes) memo->outputs[inference] = outputs;
    return outputs;
  };
  return reference;
}

Result<ValidationOutcome> validate(const Target& target, const ValidateArgs& args, const Progress& progress) {
  const Precision precision =
      std::max({EW_TRY(args.network.precision()), args.reference.precision, precision_of(args.artifact)});
  const Thresholds thresholds = args.thresholds.with_defaults(precision);
  const std::optional<Plan> emulated = EW_TRY(emulated_fp16(args.network));
  return ValidationOutcome{
      precision, thresholds,
      EW_TRY(validate_outputs(target, {args.artifact, emulated, args.reference, args.inputs, thresholds},
                              progress))};
}

Result<std::vector<int64_t>> count_fp16_overflows(const Graph& variant, const DataLoader& loader,
                                                  const Progress& progress) {
  std::optional<Plan> emulated = EW_TRY(plan_with_emulated_fp16(variant));
  if (!emulated) return std::vector<int64_t>();
  // Storage alone is emulated, since sums in float16 take several times as long.
  for (Plan::Step& step : emulated->steps) {
    if (const auto* conv = step.op.as<ops::Conv>()) step.op = ops::Conv{conv->geometry, conv->clamp};
  }
  const Artifact artifact = EW_TRY(open_plan(FileBytes::copy_of(serialize_plan(*emulated))));
  const auto count_not_finite = [](const SampleBatch& /*samples*/, const runner::Outputs& outputs) {
    Bytes bytes;
    for (const Tensor& output : outputs.tensors) {
      const int64_t count =
          std::ranges::count_if(output.to_vector<float>(), [](float value) { return !std::isfinite(value); });
      append_values(bytes, std::span(&count, 1));
    }
    return bytes;
  };
  const InferenceJob args{artifact, {}, count_not_finite};
  Target host = EW_TRY(Target::host());
  host.load_options.use_cache = false;
  Journal journal;
  const Predictions predictions =
      EW_TRY(std::move(run_inference(host, {&args, 1}, {loader, journal, progress}).variants[0]));
  std::vector<int64_t> totals(artifact.outputs.size());
  EW_TRY(predictions.for_each_chunk([&](std::span<const std::byte> counts) {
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
    output.failed_checks.insert(
        output.failed_checks.begin(),
        fmt::format(
            "with float16 storage, as on Arm or a GPU, {} values are NaN or infinite in all {} samples",
            counts[i], samples));
  }
}

Result<std::vector<LayerError>> layer_errors(const Graph& variant, const Graph& reference,
                                             TestInputs test_inputs, Target host, const Progress& progress) {
  constexpr int64_t kMaxInferences = 2, kMaxBytes = int64_t{1} << 30;
  int64_t bytes = 0;
  for (const Node& node : reference.nodes())
    bytes = saturating_add(bytes, reference.type(node.outputs[0]).bytes());
  if (bytes > kMaxBytes)
    return invalid("the layers' activations exceed 1 GiB; validate --layers has no such limit");
  test_inputs.inferences = std::min(test_inputs.inferences, kMaxInferences);
  host.load_options = {.use_cache = false};
  const LayerTrace trace = EW_TRY(trace_layers(
      host, {variant, {}, &reference, precision_of(variant), best_isa()}, test_inputs, progress));
  std::vector<LayerError> errors;
  for (const LayerCheck& layer : trace.layers)
    errors.push_back({layer.name, layer.op, finite_db(layer.similarity), trace.first_jump == errors.size()});
  return errors;
}

}  // namespace edgewise
