#include "workflow/results/verdict.h"

namespace edgewise {
namespace {

// `auto` chose the layers to raise on one half of the samples, so only the held-out half can confirm it.
const Search* mixed_precision_search(const VariantResult& row) {
  const Search* search = row.quantized && row.quantized->search ? &*row.quantized->search : nullptr;
  return search && std::ranges::any_of(search->layers, &RankedLayer::is_raised) ? search : nullptr;
}

bool is_accuracy_confirmed(const VariantResult& row) {
  const Search* search = mixed_precision_search(row);
  return row.accuracy && row.accuracy->is_confirmed() && (!search || search->verdict.is_confirmed());
}

// Outputs may be far from the float model's and still give right predictions, but only labels can show that.
// Labels say nothing of an output that the task does not read, nor of float16 storage that the device did not
// use.
bool is_validation_missed(const ModelResults& model, const VariantResult& row) {
  if (!row.validation || row.validation->passed()) return false;
  const auto is_not_covered_by_metric = [&](const OutputCheck& output) {
    const bool is_unscored =
        model.protocol && std::ranges::count(model.protocol->unscored_outputs, output.port.name) > 0;
    return !output.failed_checks.empty() && (output.is_of_emulated_fp16 || is_unscored);
  };
  if (row.needs_validation || std::ranges::any_of(row.validation->outputs, is_not_covered_by_metric))
    return true;
  if (row.accuracy && !row.accuracy->within_budget) return false;  // the missed accuracy says so already
  return !is_accuracy_confirmed(row) || row.evaluation->is_agreement();
}

std::vector<BudgetKind> budgets_missed(const ModelResults& model, const VariantResult& row) {
  const ResourceBudget& limits = row.limits;
  std::vector<BudgetKind> missed;
  if (row.accuracy && !row.accuracy->within_budget) missed.emplace_back(BudgetKind::kAccuracy);
  if (is_validation_missed(model, row)) missed.emplace_back(BudgetKind::kValidation);
  if (row.speed && limits.latency_ms && row.speed->latency.median > *limits.latency_ms)
    missed.emplace_back(BudgetKind::kLatency);
  if (row.speed && limits.memory_bytes && row.speed->peak_rss_bytes > *limits.memory_bytes)
    missed.emplace_back(BudgetKind::kMemory);
  if (limits.size_bytes && row.artifact_bytes() > limits.size_bytes) missed.emplace_back(BudgetKind::kSize);
  return missed;
}

bool is_every_budget_measured(const VariantResult& row) {
  const bool needs_speed = row.limits.latency_ms || row.limits.memory_bytes;
  return (!row.needs_score || row.accuracy) && (!row.needs_validation || row.validation) &&
         (!needs_speed || row.speed) && (!row.limits.size_bytes || row.compiled);
}

BudgetStatus budget_status(const ModelResults& model, const VariantResult& row) {
  if (std::vector<BudgetKind> missed = budgets_missed(model, row); !missed.empty())
    return {.within = false, .missed = std::move(missed)};
  if (!is_every_budget_measured(row)) return {};
  BudgetStatus status{.within = true};
  std::vector<std::optional<int64_t>> samples_needed;
  if (row.needs_score && !is_accuracy_confirmed(row)) {
    status.unconfirmed.emplace_back(BudgetKind::kAccuracy);
    if (!row.accuracy->is_confirmed()) samples_needed.push_back(row.accuracy->samples_needed);
    if (const Search* search = mixed_precision_search(row); search && !search->verdict.is_confirmed()) {
      const std::optional<int64_t> held_out = search->verdict.samples_needed;
      samples_needed.push_back(held_out ? std::optional(2 * *held_out) : std::nullopt);
    }
  }
  // The float model on the reference back end has lost nothing that samples could show.
  const bool is_reference_run = row.is_baseline() && row.backend == reference_backend().name;
  if (row.needs_validation && !is_reference_run && !row.validation->is_confirmed()) {
    status.unconfirmed.emplace_back(BudgetKind::kValidation);
    samples_needed.push_back(row.validation->samples_needed());
  }
  if (row.limits.latency_ms && row.speed->median_interval().high > *row.limits.latency_ms)
    status.unconfirmed.emplace_back(BudgetKind::kLatency);
  status.is_unconfirmed = !status.unconfirmed.empty();
  if (!samples_needed.empty() && std::ranges::count(samples_needed, std::optional<int64_t>()) == 0)
    status.samples_needed = std::ranges::max(samples_needed);
  return status;
}

void compare_with_float(VariantResult& row, std::span<const std::optional<Evaluation>> on_host,
                        double max_drop) {
  const Evaluation& baseline = *on_host[0];
  row.evaluation->score_against(baseline);
  row.changes = changes_between(baseline, *row.evaluation);
  row.accuracy = AccuracyCheck::between(baseline, *row.evaluation, max_drop);
  if (!row.accuracy) return;
  // Another CPU rounds floats differently, which is no reason to doubt the float model itself.
  if (row.is_baseline() && row.accuracy->change.value == 0) row.accuracy->unconfirmed = false;
  const std::optional<Evaluation>& quantized = on_host[row.variant_index];
  if (!quantized) return;
  const std::optional<AccuracyCheck> first = AccuracyCheck::between(baseline, *quantized, max_drop),
                                     second = AccuracyCheck::between(*quantized, *row.evaluation, max_drop);
  if (first && second) row.loss_split = {.quantization = first->change, .device = second->change};
}

// A tie in speed goes to a confirmed variant, then to the better metric, and then to the smaller file.
auto tie_break_key(const VariantResult& row) {
  constexpr double kAmpleSqnrDb = 50;  // from here up, outputs are as good as the float model's for any use
  double sqnr_db = kAmpleSqnrDb;
  if (row.validation) {
    for (const OutputCheck& output : row.validation->outputs)
      sqnr_db = std::min(sqnr_db, output.channels.sqnr_db);
  }
  return std::tuple(row.budgets.is_confirmed(),
                    row.accuracy ? row.primary()->gain(row.accuracy->change.value) : sqnr_db,
                    -row.artifact_bytes().value_or(0), sqnr_db);
}

// Of the variants that are within every budget: those that tie for fastest, or the smallest
// where none is timed. A variant with an emulated format never wins.
std::vector<const VariantResult*> finalists_among(std::span<const VariantResult> variants) {
  std::vector<const VariantResult*> eligible, timed, tied;
  std::vector<const Speed*> speeds;
  for (const VariantResult& row : variants) {
    if (!row.is_ok() || row.budgets.within != true || row.has_emulated_format()) continue;
    eligible.push_back(&row);
    if (!row.speed) continue;
    timed.push_back(&row);
    speeds.push_back(&*row.speed);
  }
  if (eligible.empty()) return {};
  if (timed.empty())
    return {std::ranges::max(eligible, {}, [](const VariantResult* row) {
      return std::pair(-row->artifact_bytes().value_or(0), tie_break_key(*row));
    })};
  for (const size_t index : tied_for_fastest(speeds)) tied.push_back(timed[index]);
  return tied;
}

Recommendation recommendation_of(const VariantResult& best, std::span<const VariantResult* const> tied) {
  Recommendation recommendation{.recipe = best.recipe,
                                .device = best.device,
                                .backend = best.backend,
                                .artifact = best.artifact,
                                .model = best.model,
                                .is_confirmed = best.budgets.is_confirmed(),
                                .samples_needed = best.budgets.samples_needed};
  for (const VariantResult* row : tied) {
    if (row != &best)
      recommendation.ties.push_back({row->recipe, row->backend, row->speed->speedup_over(*best.speed)});
  }
  return recommendation;
}

void recommend(ModelResults& model) {
  const auto cost = [](const VariantResult& row) {
    return std::pair(!row.speed, row.speed ? row.speed->latency.median
                                           : static_cast<double>(row.artifact_bytes().value_or(0)));
  };
  model.recommended_by_device.clear();
  model.recommended.reset();
  if (!model.is_baseline_plausible()) return;
  const VariantResult* fastest = nullptr;
  for (const DeviceResults& group : model.by_device()) {
    const std::vector<const VariantResult*> tied = finalists_among(group.rows);
    if (tied.empty()) continue;
    const VariantResult* best =
        std::ranges::max(tied, {}, [](const VariantResult* row) { return tie_break_key(*row); });
    model.recommended_by_device.push_back(recommendation_of(*best, tied));
    if (fastest && cost(*fastest) <= cost(*best)) continue;
    fastest = best;
    model.recommended = model.recommended_by_device.back();
  }
}

}  // namespace

AccuracyCheck AccuracyCheck::of(const MetricDefinition& metric, const Estimate& change, double max_drop) {
  constexpr double kRounding = 1e-12;  // a drop equal to the budget is within it
  const double min_gain = -max_drop / metric.display_scale() - kRounding;
  const Estimate gain = metric.gain(change);
  return {.change = {change},
          .within_budget = gain.value >= min_gain,
          .unconfirmed = gain.low < min_gain && gain.high >= min_gain};
}

std::optional<AccuracyCheck> AccuracyCheck::between(const Evaluation& baseline, const Evaluation& variant,
                                                    double max_drop) {
  const Metric& metric = variant.primary();
  const Named<Change> changes = changes_between(baseline, variant);
  const Change* change = find_named(changes, metric.key);
  if (!change) return std::nullopt;
  AccuracyCheck check = of(metric, *change, max_drop);
  if (check.within_budget && check.unconfirmed)
    check.samples_needed =
        metric.samples_to_confirm(baseline.primary(), variant.samples, -max_drop / metric.display_scale());
  return check;
}

void judge_variants(ModelResults& model, std::span<std::optional<Evaluation>> on_host) {
  const Evaluation* baseline = on_host.empty() || !on_host[0] ? nullptr : &*on_host[0];
  for (std::optional<Evaluation>& evaluation : on_host) {
    if (evaluation && baseline) evaluation->score_against(*baseline);
  }
  model.max_drop = baseline ? model.budget.max_drop_from(baseline->primary()) : model.budget.max_drop;
  model.is_baseline_at_chance = baseline && baseline->is_at_chance;
  for (VariantResult& row : model.variants) {
    if (baseline && row.evaluation && !row.loss_split) compare_with_float(row, on_host, model.max_drop);
    if (row.primary() && model.metrics.empty())
      model.metrics.assign(row.evaluation->metrics.begin(), row.evaluation->metrics.end());
    row.budgets = budget_status(model, row);
  }
  recommend(model);
}

}  // namespace edgewise
