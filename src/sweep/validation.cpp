#include "sweep/validation.h"

#include <algorithm>
#include <cmath>

#include "base/cpu.h"

namespace edgewise {
namespace {

double finite_db(const Similarity& similarity) {
  return similarity.not_finite() > 0 ? -kExactDb : std::clamp(similarity.sqnr_db(), -kExactDb, kExactDb);
}

}  // namespace

Result<std::shared_ptr<FloatReference>> FloatReference::of(const Graph& graph, Probes probes) {
  const Artifact ports{{graph.input_ports(), graph.output_ports()}};
  const auto reference = std::make_shared<FloatReference>();
  reference->plan_ = EW_TRY(plan_reference(EW_TRY(compile(graph, {.rewrite = false})), ports, best_isa()));
  reference->plan_.precision = precision_of(graph);
  reference->probes_ = std::move(probes);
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
      target, {artifact, emulated, reference, probes_, thresholds.completed_for(precision)}, progress);
}

Result<std::vector<LayerError>> layer_errors(const Graph& variant, const Graph& reference, Probes probes,
                                             Target host, const Progress& progress) {
  constexpr int64_t kMostInferences = 2, kMostBytes = int64_t{1} << 30;
  int64_t bytes = 0;
  for (const Node& node : reference.nodes())
    bytes = saturating_add(bytes, reference.type(node.outputs[0]).bytes());
  if (bytes > kMostBytes)
    return invalid("their values come to over 1 GiB; validate --layers has no such limit");
  probes.inferences = std::min(probes.inferences, kMostInferences);
  host.setup.load = {.use_cache = false};
  const LayerTrace trace = EW_TRY(
      trace_layers(host, {variant, {}, &reference, precision_of(variant), best_isa()}, probes, progress));
  std::vector<LayerError> errors;
  for (const LayerCheck& layer : trace.layers)
    errors.push_back({layer.name, layer.op, finite_db(layer.similarity), trace.first_jump == errors.size()});
  return errors;
}

}  // namespace edgewise
