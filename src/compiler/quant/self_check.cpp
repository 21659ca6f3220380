#include "compiler/quant/self_check.h"

#include <algorithm>
#include <map>

#include "compiler/graph/copier.h"
#include "compiler/quant/output_error.h"
#include "compiler/quant/sensitivity.h"
#include "engine/ops/normalize.h"

namespace edgewise {
namespace {

// For one run over the samples: 64 images of a mobile network, or a few of a large transformer.
constexpr double kCheckMacs = 2.5e10;

struct Choices {
  CalibrationMethod method;
  bool equalizes;
  // For each operator.
  std::vector<bool> is_dynamic, is_raised;

  Calibrator::Decision encoded() const {
    Calibrator::Decision numbers = {static_cast<int64_t>(method), equalizes};
    for (const std::vector<bool>* flags : {&is_dynamic, &is_raised})
      numbers.insert(numbers.end(), flags->begin(), flags->end());
    return numbers;
  }

  static std::optional<Choices> decoded(const Calibrator::Decision& numbers, int64_t ops) {
    if (std::ssize(numbers) != 2 + 2 * ops || numbers[0] < 0 ||
        numbers[0] > static_cast<int64_t>(CalibrationMethod::kMse))
      return std::nullopt;
    return Choices{static_cast<CalibrationMethod>(numbers[0]),
                   numbers[1] != 0,
                   {numbers.begin() + 2, numbers.end() - ops},
                   {numbers.end() - ops, numbers.end()}};
  }
};

BitWidths widths_with(const Quantizer& quantizer, const std::vector<bool>& is_raised) {
  BitWidths widths = quantizer.default_widths();
  for (size_t i = 0; i < widths.size(); ++i)
    widths[i] = is_raised[i] ? quantizer.fallback_width() : widths[i];
  return widths;
}

struct DynamicLayers {
  std::vector<bool> is_dynamic;
  double share_of_time = 0;
};

// The layers whose inputs gain the most from dynamic quantization for the time that it takes. In late layers,
// and after a gate, one sample's range can be ten times another's.
DynamicLayers find_dynamic_candidates(const Quantizer& quantizer, double min_gain, double max_share_of_time) {
  // Costs are in multiply-accumulates: of a pass over a float tensor, and of the steps that make the scales.
  constexpr double kCostOfElement = 20, kFixedCost = 6e4;
  struct Input {
    std::vector<size_t> readers;
    double gain = 0, cost = 0;
  };
  const Graph& graph = quantizer.graph();
  std::map<ValueId, Input> by_value;
  double macs = kFixedCost / 4 * std::ssize(graph.nodes());
  for (size_t i = 0; i < quantizer.ops().size(); ++i) {
    const QuantizableOp& op = quantizer.ops()[i];
    const std::optional<Layer> layer = Layer::of(graph, *op.node);
    macs += static_cast<double>(op.macs);
    if (!layer || layer->is_depthwise()) continue;
    Input& input = by_value[layer->input()];
    input.readers.push_back(i);
    input.gain = quantizer.gain_of_dynamic(op);
    input.cost = kFixedCost * input.readers.size() + kCostOfElement *
                                                         (layer->geometry.window.is_padded() ? 2 : 1) *
                                                         graph.type(layer->input()).elements();
  }
  // A tensor that other operators read quantized, as in a residual stream, needs its fixed scale anyway.
  const std::vector<int64_t> uses = count_uses(graph);
  std::vector<Input> inputs;
  for (const auto& [value, input] : by_value) {
    const Node* source = graph.producer(value);
    const bool is_float = source && source->op.is<ops::Normalize>();
    if (input.gain >= min_gain && (is_float || uses[value] == std::ssize(input.readers)))
      inputs.push_back(input);
  }
  std::ranges::stable_sort(inputs, std::greater(),
                           [](const Input& input) { return (input.gain - 1) / input.cost; });
  std::vector<bool> is_dynamic(quantizer.ops().size());
  double room = max_share_of_time * macs;
  for (const Input& input : inputs) {
    if (input.cost > room) continue;
    room -= input.cost;
    for (const size_t reader : input.readers) is_dynamic[reader] = true;
  }

  return {is_dynamic, max_share_of_time - room / macs};
}

Result<Quantizer> prepare_unequalized(const Graph& model, Scheme scheme, const RecipeOptions& options) {
  scheme.equalizes = false;
  return Quantizer::prepare(model, scheme, options);
}

class Candidate {
 public:
  static Result<Candidate> measure(Quantizer quantizer, const RecipeOptions& options) {
    OutputError meter = EW_TRY(
        OutputError::against(quantizer.graph(), options.calibrator->data(), kCheckMacs, options.threads));
    Candidate candidate(std::move(quantizer), std::move(meter), options);
    EW_TRY(candidate.improves(1));
    return candidate;
  }

  Quantizer quantizer;
  CalibrationMethod method = CalibrationMethod::kMse;
  std::vector<bool> is_dynamic = std::vector<bool>(quantizer.ops().size());
  double noise = INFINITY;

  Result<void> refine() {
    if (options_->target->has_epilogues) EW_TRY(try_dynamic());
    return choose_range_method();
  }

  Result<std::vector<bool>> find_sensitive_ops(const SensitivityPolicy& policy) {
    const BitWidths& defaults = quantizer.default_widths();
    SensitivityProblem problem;
    problem.noise_without = [&](const std::vector<bool>& raised) {
      return noise_of(widths_with(quantizer, raised));
    };
    problem.noise_of = [&](size_t first, size_t end) -> Result<double> {
      options_->progress("finding sensitive layers", static_cast<int64_t>(first), std::ssize(defaults));
      return meter_.noise_of(EW_TRY(quantizer.isolate(defaults, first, end, meter_.probes())));
    };
    // A raised operator costs time or size, and the larger of its two shares counts.
    double macs = 1, weights = 1;
    for (const QuantizableOp& op : quantizer.ops())
      std::tie(macs, weights) = std::pair(macs + op.macs, weights + op.weights);
    for (const QuantizableOp& op : quantizer.ops())
      problem.costs.push_back(std::max(op.macs / macs, op.weights / weights));
    return find_parts_to_raise(problem, policy, noise);
  }

 private:
  Candidate(Quantizer prepared, OutputError meter, const RecipeOptions& options)
      : quantizer(std::move(prepared)), meter_(std::move(meter)), options_(&options) {}

  Result<double> noise_of(const BitWidths& widths) {
    return meter_.noise_of(EW_TRY(quantizer.build_probed(widths, meter_.probes())));
  }

  // Each change must beat what there is by more than chance would.
  Result<bool> improves(double max_ratio) {
    const double own = EW_TRY(noise_of(quantizer.default_widths()));
    if (!(own < max_ratio * noise)) return false;
    noise = own;
    return true;
  }

  Result<void> try_dynamic() {
    constexpr double kSqnrThatNeedsNoMore = 33;
    // Each hundredth of the time must buy this many dB.
    constexpr double kPrice = 0.4;
    double spent = 0;
    // The least gain of a layer, and the largest share of the time for all.
    constexpr std::pair<double, double> kTries[] = {{8, 0.05}, {4, 0.05}, {2, 0.05}, {2, 0.25}};
    for (const auto& [min_gain, max_share] : kTries) {
      const auto [candidates, cost] = find_dynamic_candidates(quantizer, min_gain, max_share);
      if (noise < noise_at(kSqnrThatNeedsNoMore) || candidates == is_dynamic) continue;
      quantizer.set_dynamic(candidates);
      if (EW_TRY(improves(noise_at(0.1 + 100 * kPrice * (cost - spent)))))
        std::tie(is_dynamic, spent) = std::tie(candidates, cost);
    }
    quantizer.set_dynamic(is_dynamic);
    return {};
  }

  Result<void> choose_range_method() {
    using enum CalibrationMethod;
    constexpr CalibrationMethod kOthers[] = {kMax, kPercentile, kEntropy};
    for (int64_t done = 0; const CalibrationMethod other : kOthers) {
      quantizer.set_range_method(other);
      if (EW_TRY(improves(0.9))) method = other;
      options_->progress("comparing range methods", ++done, std::ssize(kOthers));
    }
    quantizer.set_range_method(method);
    return {};
  }

  OutputError meter_;
  const RecipeOptions* options_;
};

// Whether an output is a few values, such as a probability or a regression. Each of those is read by itself,
// where the many values of logits or an embedding average their errors out.
bool has_short_output(const Graph& model) {
  constexpr int64_t kMaxValues = 8;
  return std::ranges::any_of(model.outputs(), [&](const NamedValue& output) {
    const TensorType& type = model.type(output.value);
    return is_float(type.dtype) && type.elements() <= kMaxValues * (type.rank() > 1 ? type.shape[0] : 1);
  });
}

SensitivityPolicy policy_for(const Graph& model, const Scheme& scheme, const QuantTarget& target) {
  // 4-bit weights are noisy in every layer, by choice.
  if (scheme.weights == QuantType::kInt4) return {.good_sqnr = 10, .ruined_sqnr = 10, .max_cost = 0};
  // Validation asks 20 dB of each such value, and the samples at hand are only an estimate.
  if (has_short_output(model)) return {.good_sqnr = 23, .ruined_sqnr = 23, .max_cost = 0};
  // 16-bit activations are still integers. An engine without epilogues has no cheaper remedy than float
  // layers.
  const double max_cost = target.fallback == QuantType::kInt16 ? 0.5 : target.has_epilogues ? 0.045 : 0.2;
  return {.good_sqnr = 20, .ruined_sqnr = 15, .max_cost = max_cost};
}

Result<Choices> decide(const Graph& model, const Scheme& scheme, const RecipeOptions& options,
                       Quantizer& quantizer, bool may_raise) {
  constexpr double kSqnrWorthAnotherTry = 30;
  Candidate best = EW_TRY(Candidate::measure(std::move(quantizer), options));
  bool equalizes = true;
  if (best.noise > noise_at(kSqnrWorthAnotherTry)) {
    // Without GPTQ and weight clipping it is quick to see whether the model is better left unequalized.
    Scheme quick = scheme;
    quick.uses_gptq = quick.clips = false;
    equalizes =
        EW_TRY(Candidate::measure(EW_TRY(prepare_unequalized(model, quick, options)), options)).noise >
        best.noise;
    if (!equalizes)
      best = EW_TRY(Candidate::measure(EW_TRY(prepare_unequalized(model, scheme, options)), options));
  }
  EW_TRY(best.refine());

  Choices choices{best.method, equalizes, best.is_dynamic, std::vector<bool>(best.is_dynamic.size())};
  if (may_raise && options.target->fallback != QuantType::kInt8)
    choices.is_raised = EW_TRY(best.find_sensitive_ops(policy_for(model, scheme, *options.target)));
  quantizer = std::move(best.quantizer);
  return choices;
}

}  // namespace

Result<CheckedQuantizer> self_check(const Graph& model, const Scheme& scheme, const RecipeOptions& options,
                                    bool may_raise) {
  Calibrator& calibrator = *options.calibrator;
  Quantizer quantizer = EW_TRY(Quantizer::prepare(model, scheme, options));
  const Graph unchecked = EW_TRY(quantizer.build()).graph;
  std::vector<std::string> notes;
  std::optional<Choices> choices;
  if (const std::optional<Calibrator::Decision> decision = calibrator.decision_on(unchecked))
    choices = Choices::decoded(*decision, std::ssize(quantizer.ops()));
  if (choices) {
    if (!choices->equalizes) quantizer = EW_TRY(prepare_unequalized(model, scheme, options));
    quantizer.set_range_method(choices->method);
    quantizer.set_dynamic(choices->is_dynamic);
  } else if (calibrator.data().batches > 0) {
    choices = EW_TRY(decide(model, scheme, options, quantizer, may_raise));
    if (may_raise) calibrator.record_decision(unchecked, choices->encoded());
  } else {
    notes.emplace_back(
        "a saved calibration has no samples to check these options on, so no sensitive layer was looked for");
  }

  const BitWidths widths =
      choices && may_raise ? widths_with(quantizer, choices->is_raised) : quantizer.default_widths();
  std::vector<std::string> raised;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] != quantizer.default_widths()[i]) raised.push_back(quantizer.ops()[i].node->name);
  }
  if (!raised.empty()) {
    notes.push_back(fmt::format(
        "{}, since 8 bits there spoil the outputs: {}",
        quantizer.fallback_width() == BitWidth::k16 ? "given 16-bit activations" : "kept in float",
        abbreviated_list(raised)));
  }
  return CheckedQuantizer{std::move(quantizer), widths, std::move(notes)};
}

Result<Variant> make_checked_variant(const Graph& model, const Scheme& scheme, const RecipeOptions& options) {
  CheckedQuantizer checked = EW_TRY(self_check(model, scheme, options, /*may_raise=*/true));
  Variant variant = EW_TRY(checked.quantizer.build(checked.widths));
  variant.notes.insert(variant.notes.end(), checked.notes.begin(), checked.notes.end());
  return variant;
}

}  // namespace edgewise
