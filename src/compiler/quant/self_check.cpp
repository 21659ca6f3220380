#include "compiler/quant/self_check.h"

#include <algorithm>

#include "compiler/quant/dynamic_layers.h"
#include "compiler/quant/output_error.h"
#include "compiler/quant/sensitivity.h"

namespace edgewise {
namespace {

// For one run over the samples: 64 images of a mobile network, or a few of a large transformer.
constexpr double kCheckMacs = 2.5e10;

struct Choices {
  CalibrationMethod method;
  bool equalizes;
  // For each operator.
  std::vector<bool> is_dynamic, is_raised;
  BitWidth raised_width = BitWidth::k32;

  Calibrator::Decision encoded() const {
    Calibrator::Decision numbers = {static_cast<int64_t>(method), equalizes, raised_width == BitWidth::k16};
    for (const std::vector<bool>* flags : {&is_dynamic, &is_raised})
      numbers.insert(numbers.end(), flags->begin(), flags->end());
    return numbers;
  }

  static std::optional<Choices> decoded(const Calibrator::Decision& numbers, int64_t ops) {
    if (std::ssize(numbers) != 3 + 2 * ops || numbers[0] < 0 ||
        numbers[0] > static_cast<int64_t>(CalibrationMethod::kMse))
      return std::nullopt;
    return Choices{static_cast<CalibrationMethod>(numbers[0]),
                   numbers[1] != 0,
                   {numbers.begin() + 3, numbers.end() - ops},
                   {numbers.end() - ops, numbers.end()},
                   numbers[2] != 0 ? BitWidth::k16 : BitWidth::k32};
  }
};

BitWidths widths_with(const Quantizer& quantizer, const std::vector<bool>& is_raised, BitWidth raised_width) {
  BitWidths widths = quantizer.default_widths();
  for (size_t i = 0; i < widths.size(); ++i) widths[i] = is_raised[i] ? raised_width : widths[i];
  return widths;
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

  Result<RaisedParts> find_sensitive_ops(const SensitivityPolicy& policy, BitWidth raised_width) {
    const BitWidths& defaults = quantizer.default_widths();
    SensitivityProblem problem;
    problem.noise_without = [&](const std::vector<bool>& raised) {
      return noise_of(widths_with(quantizer, raised, raised_width));
    };
    problem.noise_of = [&](size_t first, size_t end) -> Result<double> {
      options_->progress("finding sensitive layers", static_cast<int64_t>(first), std::ssize(defaults));
      return meter_.noise_of(EW_TRY(quantizer.isolate(defaults, first, end, raised_width, meter_.probes())));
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
bool has_short_output(const Graph& model, const CalibrationData& data) {
  constexpr int64_t kMaxValues = 8;
  return std::ranges::any_of(model.outputs(), [&](const NamedValue& output) {
    const TensorType& type = model.type(output.value);
    return is_float(type.dtype) &&
           type.elements() <= kMaxValues * std::max<int64_t>(data.samples / data.batches, 1);
  });
}

SensitivityPolicy policy_for(const Graph& model, const Scheme& scheme, const RecipeOptions& options,
                             BitWidth raised_width) {
  // 4-bit weights are noisy in every layer, by choice.
  if (scheme.weights == QuantType::kInt4) return {.good_sqnr = 10, .ruined_sqnr = 10, .max_cost = 0};
  // Validation asks 20 dB of each such value, and the samples at hand are only an estimate.
  if (has_short_output(model, options.calibrator->data()))
    return {.good_sqnr = 23, .ruined_sqnr = 23, .max_cost = 0};
  // 16-bit activations are still integers. An engine without epilogues has no cheaper remedy than float
  // layers.
  const double max_cost = raised_width == BitWidth::k16 ? 0.5 : options.target->has_epilogues ? 0.045 : 0.2;
  return {.good_sqnr = 20, .ruined_sqnr = 15, .max_cost = max_cost};
}

// 16 bits come first where the target has them. They do not span a power spectrum, so float may follow.
Result<void> raise_sensitive_ops(Candidate& candidate, const Scheme& scheme, const RecipeOptions& options,
                                 Choices& choices) {
  constexpr double kGainWorthFloat = 6;
  double noise = INFINITY;
  for (const BitWidth width : {candidate.quantizer.fallback_width(), BitWidth::k32}) {
    const SensitivityPolicy policy = policy_for(candidate.quantizer.graph(), scheme, options, width);
    const RaisedParts raised = EW_TRY(candidate.find_sensitive_ops(policy, width));
    if (raised.noise < noise_at(kGainWorthFloat) * noise)
      std::tie(choices.is_raised, choices.raised_width, noise) =
          std::tie(raised.is_raised, width, raised.noise);
    if (width == BitWidth::k32 || noise <= noise_at(policy.ruined_sqnr)) break;
  }
  return {};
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
    EW_TRY(raise_sensitive_ops(best, scheme, options, choices));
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

  const BitWidths widths = choices && may_raise
                               ? widths_with(quantizer, choices->is_raised, choices->raised_width)
                               : quantizer.default_widths();
  std::vector<std::string> raised, dynamic;
  for (size_t i = 0; i < widths.size(); ++i) {
    const std::string& name = quantizer.ops()[i].node->name;
    if (widths[i] != quantizer.default_widths()[i]) {
      raised.push_back(name);
    } else if (choices && choices->is_dynamic[i]) {
      dynamic.push_back(name);
    }
  }
  if (!dynamic.empty()) {
    notes.push_back("quantized dynamically, which is less accurate in a larger batch than was calibrated: " +
                    abbreviated_list(dynamic));
  }
  if (!raised.empty()) {
    notes.push_back(fmt::format(
        "{}, since 8 bits there spoil the outputs: {}",
        choices && choices->raised_width == BitWidth::k16 ? "given 16-bit activations" : "kept in float",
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
