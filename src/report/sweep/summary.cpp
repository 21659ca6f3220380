#include "report/sweep/summary.h"

#include "host/json.h"
#include "report/layout.h"
#include "report/sweep/next_steps.h"

namespace edgewise {
namespace {

Strings unconfirmed_warnings(const DeviceResults& group, const VariantResult& row) {
  const auto is_unconfirmed = [&](BudgetKind budget) {
    return std::ranges::count(row.budgets.unconfirmed, budget) > 0;
  };
  const std::string name = group.label_of(row);
  const std::string hint =
      row.budgets.samples_needed
          ? fmt::format("About {} samples would confirm {}", *row.budgets.samples_needed, name)
          : "The result is too close to the budget to estimate how many samples would confirm it";
  Strings warnings;
  if (is_unconfirmed(BudgetKind::kValidation) && row.validation && row.validation->uses_random_inputs) {
    warnings.push_back(name + " was validated only on random inputs. " + hint +
                       ": give real ones with --data");
  } else if (is_unconfirmed(BudgetKind::kValidation) && !is_unconfirmed(BudgetKind::kAccuracy)) {
    warnings.push_back("The samples are too few to show that " + name + " meets the validation thresholds. " +
                       hint);
  } else if (is_unconfirmed(BudgetKind::kAccuracy) || !is_unconfirmed(BudgetKind::kLatency)) {
    warnings.push_back(fmt::format("The 95% interval of {}'s {} change includes the budget. {}", name,
                                   row.primary() ? row.primary()->name : "accuracy", hint));
  }
  if (is_unconfirmed(BudgetKind::kLatency))
    warnings.push_back("The 95% interval of " + name +
                       "'s latency includes the budget. A longer --duration would narrow it");
  Strings confirmed;
  for (const VariantResult& other : group.rows) {
    if (other.is_ok() && other.budgets.is_confirmed() && !other.has_emulated_format())
      confirmed.push_back(group.label_of(other));
  }
  if (!confirmed.empty()) warnings.push_back("Confirmed within budget: " + few_of(confirmed));
  return warnings;
}

// Whether a variant that ties with the winner may yet be much faster.
bool is_ranking_uncertain(const Recommendation& recommendation) {
  constexpr double kMuchFaster = 1.1;
  return std::ranges::any_of(recommendation.ties,
                             [](const Recommendation::Tie& tie) { return tie.speedup.high > kMuchFaster; });
}

std::string speedup_text(const DeviceResults& group) {
  const VariantResult& best = *group.recommended;
  std::string words;
  const auto baseline = std::ranges::find_if(
      group.rows, [](const VariantResult& row) { return row.is_baseline() && row.speed; });
  if (best.speedup() && baseline != group.rows.end() && &*baseline != &best)
    words =
        fmt::format(", at {} times the speed of {}", ratio_text(*best.speedup()), group.label_of(*baseline));
  Strings tied;
  for (const Recommendation::Tie& tie : group.recommendation->ties)
    tied.push_back(group.label_of({.recipe = tie.recipe, .backend = tie.backend}));
  if (tied.empty()) return words;
  return words +
         (is_ranking_uncertain(*group.recommendation)
              ? ". The timings are too few or too noisy to tell it from "
              : ". It ties in speed with ") +
         few_of(tied) + ", and a tie goes to the more accurate and then the smaller";
}

// "a drop of 1 point in top-1 and 20 ms"
std::string budgets_in_words(const ModelResults& model, const ResourceBudget& limits) {
  const MetricDefinition metric =
      model.primary() ? *model.primary() : MetricDefinition::accuracy("", "accuracy");
  Strings budgets = {"the validation thresholds"};
  if (model.has_task())
    budgets[0] = fmt::format("a {} of {} in {}", metric.higher_is_better ? "drop" : "rise",
                             metric.format_amount(model.max_drop), metric.name);
  if (limits.latency_ms) budgets.push_back(fmt::format("{:g} ms", *limits.latency_ms));
  if (limits.memory_bytes) budgets.push_back(format_bytes(*limits.memory_bytes) + " of memory");
  if (limits.size_bytes) budgets.push_back("a size of " + format_bytes(*limits.size_bytes));
  return in_a_sentence(budgets, "and");
}

}  // namespace

Advice advice_on(const DeviceResults& group) {
  const ModelResults& model = group.model;
  if (model.score_check.has_fix())
    return {.reason = "Sweep again with those flags before you ship any variant"};
  if (model.score_check.is_below_expected)
    return {.reason = "Nothing is recommended while the float model scores worse than expected"};
  if (const VariantResult* best = group.recommended) {
    Strings warnings = best->budgets.is_unconfirmed ? unconfirmed_warnings(group, *best) : Strings();
    append(warnings, next_steps(group));
    return {.row = best,
            .reason = fmt::format("{} within {}: {}{}",
                                  !best->speed                                  ? "Smallest"
                                  : is_ranking_uncertain(*group.recommendation) ? "Best"
                                                                                : "Fastest",
                                  budgets_in_words(model, best->limits), group.label_of(*best),
                                  speedup_text(group)),
            .warnings = warnings};
  }
  if (model.is_baseline_at_chance)
    return {.reason = "Nothing is recommended while the float model scores no better than chance"};
  const bool is_unmeasured = std::ranges::any_of(
      group.rows, [](const VariantResult& row) { return row.is_ok() && !row.budgets.within; });
  const bool is_any_invalid =
      model.has_task() && std::ranges::any_of(group.rows, [](const VariantResult& row) {
        return row.budgets.misses(BudgetKind::kValidation);
      });
  return {.reason = "No variant is known to be within " + budgets_in_words(model, group.rows[0].limits) +
                    (is_any_invalid ? ", with valid outputs" : "") +
                    (is_unmeasured ? ", since some budgets were not measured" : ""),
          .is_unmeasured = is_unmeasured,
          .warnings = next_steps(group)};
}

Strings headings_of(const DeviceResults& group) {
  Strings headings;
  const Path file = group.model.model;
  const std::string name = file.stem() == group.model.name ? file.filename().string() : group.model.name;
  for (const VariantResult& row : group.rows) {
    const std::string heading =
        fmt::format("{} on {}", name, row.target ? row.target->description : row.device);
    if (std::ranges::count(headings, heading) == 0) headings.push_back(heading);
  }
  return headings;
}

Strings notes_of(const DeviceResults& group) {
  Strings notes, unresolved;
  std::map<std::string, Strings> recipes;  // by note
  const auto add = [&](const VariantResult& row, const std::string& note) {
    if (!recipes.contains(note)) notes.push_back(note);
    recipes[note].push_back(group.label_of(row));
  };
  for (const VariantResult& row : group.rows) {
    for (const std::string& note : row.report_notes) add(row, ": " + note);
    if (!row.is_baseline() && row.change() && !row.change()->is_resolved())
      unresolved.push_back(group.label_of(row));
  }
  for (const VariantResult& row : group.rows) {
    if (row.failure) add(row, " failed: " + row.failure->describe());
  }
  for (std::string& note : notes) {
    const Strings& names = recipes[note];
    note.insert(0, names.size() == group.rows.size() && names.size() > 4 ? "All" : join(names));
  }
  constexpr size_t kMaxNamed = 8;
  if (!unresolved.empty())
    notes.push_back(fmt::format("The accuracy of {} does not differ significantly from {}'s",
                                unresolved.size() > kMaxNamed ? counted(std::ssize(unresolved), "variant")
                                                              : in_a_sentence(unresolved, "and"),
                                group.rows[0].recipe));
  return notes;
}

Named<std::string> provenance_of(const SweepResults& sweep, const ModelResults& model) {
  const EvaluationProtocol protocol = model.protocol.value_or(EvaluationProtocol{});
  std::map<std::string_view, int64_t> statuses;
  for (const StepSummary& step : sweep.steps) ++statuses[name_of(step.status)];
  Named<std::string> info = {
      {"Model", model.model},
      {"Its SHA-256", model.sha256},
      {"Data", protocol.data},
      {"Hash of the samples and labels", model.data_hash},
      {"Preprocessing",
       protocol.preprocess ? describe_json(raw_json(fields_to_write(*protocol.preprocess))) : ""},
      {"Decoder", describe_json(protocol.decoder)},
      {"Project", sweep.project},
      {"Started", sweep.started},
      {"edgewise", sweep.version},
      {"Steps",
       join(statuses, [](const auto& entry) { return fmt::format("{} {}", entry.second, entry.first); })}};
  std::erase_if(info, [](const auto& fact) { return fact.second.empty(); });
  return info;
}

const MetricDefinition* class_metric_of(const VariantResult& row) {
  const TaskDefinition* task = row.primary() ? task_with_primary_metric(row.primary()->key) : nullptr;
  return task && !task->class_metrics.empty() ? task->class_metrics.data() : nullptr;
}

std::vector<LayerSummary> layers_of(const VariantResult& row) {
  std::vector<LayerSummary> layers;
  std::map<std::string, size_t> indices;
  const auto layer_named = [&](const std::string& name, const std::string& op) -> LayerSummary& {
    const auto [entry, is_new] = indices.emplace(name, layers.size());
    return is_new ? layers.emplace_back(LayerSummary{name, op}) : layers[entry->second];
  };
  if (row.speed && row.speed->profile) {
    for (const LayerCost& step : row.speed->profile->layers) {
      LayerSummary& layer = layer_named(step.name, step.op);
      layer.ms = layer.ms.value_or(0) + step.cost.ms;
      if (step.cost.macs > 0) layer.op = step.op;  // a conversion is named after the layer that it serves
    }
  }
  for (const LayerError& step : row.layer_errors) {
    LayerSummary& layer = layer_named(step.name, step.op);
    layer.sqnr_db = std::isnan(step.sqnr_db) ? std::nullopt : std::optional(step.sqnr_db);
    layer.is_jump = layer.is_jump || step.is_jump;
  }
  return layers;
}

std::map<int64_t, ClassScore> class_scores_of(const VariantResult& row) {
  const MetricDefinition* metric = class_metric_of(row);
  if (!metric) return {};
  std::map<int64_t, ClassScore> scores;
  for (const ClassMetrics& one : row.evaluation->classes) {
    const double* value = find_named(one.values, metric->key);
    scores[one.id] = {one.name.empty() ? fmt::format("class {}", one.id) : one.name, one.support,
                      value ? *value : NAN};
  }
  return scores;
}

}  // namespace edgewise
