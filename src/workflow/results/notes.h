// The sentences that results carry, in JSON and in every report.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// The evaluation's warnings, with what to check if its score is near chance.
Sentences warnings_with_advice(const Evaluation& evaluation);
Sentences variant_notes(const VariantResult& row);
Sentences method_notes(const ModelResults& model);
Sentences baseline_notes(const ModelResults& model);
Sentences link_notes(std::span<const LinkStats> links);

// `verb` starts the first sentence: "Scored".
Sentences sample_notes(std::string_view verb, int64_t used, const Path& source,
                       const std::vector<SkippedSample>& skipped);
Sentences calibration_notes(const std::optional<CalibrationSummary>& calibration);
Sentences scoring_notes(const EvaluationProtocol& method, const Evaluation& evaluation);
Sentences score_check_notes(const ScoreCheck& check, const MetricDefinition& metric);
Sentences search_notes(const Search& search);
std::string coverage_text(const Coverage& coverage);
std::string failure_text(const Validation& validation);  // empty where it passed

std::string format_sqnr(double sqnr_db);  // "exact" where there is no error
// For the budget column: "within", "over", "too slow", "failed" and so on.
std::string budget_word(const VariantResult& row);

}  // namespace edgewise
