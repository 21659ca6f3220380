#include "workflow/results/notes.h"

#include "compiler/quant/excluded_nodes.h"
#include "evaluation/tasks/task.h"
#include "targets/devices/remote_shell.h"

namespace edgewise {
namespace {

// The flags are on one line, to be pasted.
Strings flag_notes(std::string_view kind, const std::optional<std::vector<std::string>>& flags) {
  if (!flags) return {};
  if (flags->empty()) return {fmt::format("Leave out the {} flags", kind)};
  std::string line = " ";
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("-_.,=").find(c) != std::string_view::npos;
  };
  for (const std::string& word : *flags)
    line += " " + (std::ranges::all_of(word, is_plain) ? word : shell_word(word));
  return {fmt::format("Replace the {} flags with:", kind), line};
}

std::string samples_text(const Validation& validation, const std::string& source = "") {
  return validation.uses_random_inputs ? counted(validation.samples, "random input")
                                       : counted(validation.samples, "sample") + source;
}

// Says what stands in for a score, where there is none.
Strings validation_notes(const ModelResults& model) {
  const auto validated = std::ranges::find_if(
      model.variants, [](const VariantResult& row) { return row.validation.has_value(); });
  if (validated == model.variants.end() || validated->needs_score) return {};
  const Validation& validation = *validated->validation;
  Strings outputs;
  for (const OutputCheck& output : validation.outputs)
    outputs.push_back(
        fmt::format("'{}' ({}{})", output.port.name, counted(output.channels.channels, "channel"),
                    output.channels.is_centered ? "" : ", too few values for a per-channel SQNR"));
  return {model.protocol ? "The model has no task metric here; " + lacks_task_metric().remedy()
                         : "Without --data, accuracy is not measured",
          fmt::format("Variants are judged by validation on {}: the SQNR against the float model, with "
                      "each channel's mean removed, of {}",
                      samples_text(validation, model.protocol ? " of " + model.protocol->data.string() : ""),
                      few_of(outputs))};
}

// Null where no variant has a metric yet.
const Evaluation* first_evaluation(const ModelResults& model) {
  const auto scored = std::ranges::find_if(model.variants, &VariantResult::primary);
  return scored == model.variants.end() ? nullptr : &*scored->evaluation;
}

Strings variant_notes(const VariantResult& row) {
  Strings notes = row.all_notes();
  if (const auto& compiled = row.compiled; compiled && compiled->info.build_seconds)
    notes.push_back(fmt::format("the artifact is {}, and took {} s to build",
                                format_bytes(compiled->artifact.bytes),
                                format_significant(*compiled->info.build_seconds)));
  if (const auto& quantized = row.quantized) {
    if (quantized->coverage && quantized->coverage->weights.size() > 1)
      notes.push_back(coverage_text(*quantized->coverage));
    if (quantized->search) append(notes, search_notes(*quantized->search));
  }
  if (row.validation && !row.validation->passed()) notes.push_back(failure_text(*row.validation));
  if (row.accuracy && !row.accuracy->within_budget && row.accuracy->unconfirmed)
    notes.emplace_back(
        "the measured drop exceeds the budget, but its confidence interval includes the budget");
  // Settings that suit the float model are not to blame for a variant's low score.
  if (row.evaluation)
    append(notes, row.is_baseline() ? warnings_with_advice(*row.evaluation) : row.evaluation->warnings);

  if (row.speed) append(notes, row.speed->warnings());
  if (row.is_timing_cached) notes.emplace_back("the timing is cached from an earlier sweep");
  return notes;
}

Strings method_notes(const ModelResults& model) {
  const Evaluation* evaluation = first_evaluation(model);
  Strings notes = evaluation && model.protocol ? scoring_notes(*model.protocol, *evaluation) : Strings();
  append(notes, validation_notes(model));
  append(notes, calibration_notes(model.calibration));
  return notes;
}

Strings baseline_notes(const ModelResults& model) {
  const Evaluation* evaluation = first_evaluation(model);
  if (!evaluation) return {};
  Strings notes = score_check_notes(model.score_check, evaluation->primary());
  if (evaluation->is_agreement() && std::isnan(evaluation->primary().value))
    notes.emplace_back(find_task(evaluation->task)->undefined_agreement);
  return notes;
}

std::string changed_widths_text(const Search& search) {
  std::map<int64_t, Strings> names;  // by bits
  for (const RankedLayer& layer : search.layers)
    names[layer.bits.value_or(layer.is_raised ? 32 : 8)].push_back(layer.name);
  names.erase(8);
  if (names.empty()) return "left every layer in 8 bits";
  Strings parts;
  for (const auto& [bits, layers] : names) {
    const std::string count = counted(std::ssize(layers), "layer");
    parts.push_back(bits == 32 ? fmt::format("kept {} in float", count)
                               : fmt::format("gave {} bits to {}", bits, count));
    parts.back() += ": " + abbreviated_list(layers);
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace

Strings warnings_with_advice(const Evaluation& evaluation) {
  Strings warnings = evaluation.warnings;
  const TaskDefinition* task =
      evaluation.is_near_chance ? task_with_primary_metric(evaluation.primary().key) : nullptr;
  if (task) warnings.push_back(fmt::format("for so low a score, check {}", task->low_score_suspects));
  return warnings;
}

void write_notes(ModelResults& model) {
  for (VariantResult& row : model.variants) row.report_notes = variant_notes(row);
  model.method_notes = method_notes(model);
  model.baseline_notes = baseline_notes(model);
}

Strings link_notes(std::span<const LinkStats> links) {
  Strings notes;
  for (const LinkStats& link : links) {
    const int64_t sent = link.runner_bytes + link.model_bytes + link.sample_bytes;
    notes.push_back(fmt::format("Sent {} to {}", sent == 0 ? "nothing" : format_bytes(sent), link.device));
    if (link.reconnects > 0) notes.back() += ", with " + counted(link.reconnects, "reconnection");
    if (link.unstored_bytes > 0)
      notes.back() += fmt::format(". Its store had no room for {}, which went to its memory",
                                  format_bytes(link.unstored_bytes));
  }
  return notes;
}

Strings sample_notes(std::string_view verb, int64_t used, const Path& source,
                     const std::vector<SkippedSample>& skipped) {
  constexpr size_t kMaxNamed = 10;
  Strings notes = {fmt::format("{} {} of {}", verb, counted(used, "sample"), source.string())};
  for (size_t i = 0; i < std::min(skipped.size(), kMaxNamed); ++i)
    notes.push_back("Skipped " + skipped[i].error.message());
  if (skipped.size() > kMaxNamed)
    notes.push_back(fmt::format("Skipped {} more, which --json names", skipped.size() - kMaxNamed));
  return notes;
}

Strings calibration_notes(const std::optional<CalibrationSummary>& calibration) {
  if (!calibration) return {};
  Strings notes =
      sample_notes("Calibrated on", calibration->samples, calibration->source, calibration->skipped);
  if (calibration->overlap == 0) notes.emplace_back("The calibration and test samples do not overlap");
  if (calibration->overlap > 0)
    notes.push_back(
        fmt::format("The calibration samples overlap {} of the test samples, which may inflate the scores of "
                    "calibrated variants. Give other samples with --calib.",
                    *calibration->overlap));
  return notes;
}

Strings scoring_notes(const EvaluationProtocol& protocol, const Evaluation& evaluation) {
  Strings notes = sample_notes("Scored", evaluation.samples, protocol.data, evaluation.skipped);
  if (protocol.seed)
    notes.push_back(
        fmt::format("The samples were drawn from {} with seed {}", protocol.available, *protocol.seed));
  if (evaluation.resumed > 0)
    notes.push_back(
        fmt::format("{} of those scores are from an earlier run that did not finish", evaluation.resumed));
  if (evaluation.is_agreement())
    notes.emplace_back("The samples have no labels, so the metric is the agreement with the float model");
  append(notes, evaluation.notes);
  return notes;
}

Strings score_check_notes(const ScoreCheck& check, const MetricDefinition& metric) {
  Strings notes;
  if (check.is_below_expected)
    notes.push_back(fmt::format("The {} is {} the expected {}", metric.name,
                                metric.higher_is_better ? "below" : "above", metric.format(*check.expected)));
  if (!check.diagnosis) return notes;
  const std::string samples = counted(check.diagnosis->samples, "sample");
  if (!check.has_fix()) {
    notes.push_back(
        fmt::format("Diagnosis: none of {} common settings of the preprocessing and the classes does clearly "
                    "better on {}. Check that the model was trained for this data.",
                    check.diagnosis->settings_tried, samples));
    return notes;
  }
  const SuggestedFix& fix = *check.diagnosis->fix;
  notes.push_back(fmt::format("Diagnosis: fixing {} {} {} from {} to {} on {}",
                              in_a_sentence(fix.causes, "and"), metric.higher_is_better ? "raises" : "lowers",
                              metric.name, metric.format(fix.before), metric.format(fix.after), samples));
  append(notes, flag_notes("preprocessing", fix.preprocess_flags));
  append(notes, flag_notes("class", fix.class_flags));
  return notes;
}

Strings search_notes(const Search& search) {
  const MetricDefinition& metric = search.metric;
  const std::string tries =
      search.confirmations > 1 ? fmt::format(" (attempt {})", search.confirmations) : "";
  Strings notes = {
      fmt::format("the search used {}, and {}", counted(search.searched, "sample"),
                  changed_widths_text(search)),
      fmt::format("on {} held-out samples{}, {} changes by {}, which is {} the budget of {}", search.held_out,
                  tries, metric.name, metric.format_change(search.verdict.change),
                  search.verdict.within_budget ? "within" : "over", metric.format_amount(search.max_drop))};
  if (search.verdict.unconfirmed)
    notes.emplace_back("the sample is too small to decide: the confidence interval crosses the budget");
  if (!search.within_size) notes.emplace_back("even the smallest mix of bit widths is over --max-size");
  return notes;
}

std::string coverage_text(const Coverage& coverage) {
  // Only the whole is shown as 100.0%.
  const auto share = [](double part) {
    return fmt::format("{:.1f}%", part < 1 - 1e-9 ? std::min(100 * part, 99.9) : 100);
  };
  const auto share_text = [&](const auto& entry) {
    return fmt::format("{} {}", share(entry.second), name_of(entry.first));
  };
  return fmt::format("weights are {}; {} of MACs are quantized, and {} run in integer kernels",
                     join(coverage.weights, share_text), share(coverage.quantized_macs),
                     share(coverage.integer_macs));
}

std::string failure_text(const Validation& validation) {
  for (const OutputCheck& output : validation.outputs) {
    if (output.failed_checks.empty()) continue;
    return fmt::format("on {}, output '{}' is far from the float model's: {}", samples_text(validation),
                       output.port.name, output.failed_checks[0]);
  }
  return "";
}

std::string format_sqnr(double sqnr_db) {
  return sqnr_db >= kExactDb ? "exact" : fmt::format("{:.1f}", sqnr_db);
}

std::string budget_word(const VariantResult& row) {
  constexpr const char* kMisses[] = {"over", "invalid", "too slow", "over memory",
                                     "too large"};  // by BudgetKind
  if (!row.is_ok()) return std::string(name_of(row.status()));
  if (row.has_emulated_format()) return "emulated";
  if (!row.budgets.missed.empty()) return kMisses[static_cast<size_t>(std::ranges::min(row.budgets.missed))];
  if (row.budgets.is_unconfirmed) return "unconfirmed";
  if (row.is_baseline() && row.change().value_or(Estimate{}).value == 0) return "baseline";
  return !row.budgets.within ? "not judged" : *row.budgets.within ? "within" : "over";
}

}  // namespace edgewise
