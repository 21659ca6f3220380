// The sentences that results carry, in JSON and in every report.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// The evaluation's warnings, with what to check if its score is near chance.
Strings warnings_with_advice(const Evaluation& evaluation);
// Fills the notes of the model and of its rows. judge_variants() must have run.
void write_notes(ModelResults& model);

Strings link_notes(std::span<const LinkStats> links);

// `verb` starts the first sentence: "Scored".
Strings sample_notes(std::string_view verb, int64_t used, const Path& source,
                     const std::vector<SkippedSample>& skipped);
Strings calibration_notes(const std::optional<CalibrationSummary>& calibration);
Strings scoring_notes(const EvaluationProtocol& protocol, const Evaluation& evaluation);
Strings score_check_notes(const ScoreCheck& check, const MetricDefinition& metric);
Strings search_notes(const Search& search);
std::string coverage_text(const Coverage& coverage);
std::string failure_text(const Validation& validation);  // empty where it passed

std::string format_sqnr(double sqnr_db);  // "exact" where there is no error
// For the budget column: "within", "over", "too slow", "failed" and so on.
std::string budget_word(const VariantResult& row);

}  // namespace edgewise
