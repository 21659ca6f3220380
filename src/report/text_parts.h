// What several commands' text has in common.
#pragma once

#include "report/layout.h"
#include "workflow/results/commands.h"

namespace edgewise {

inline constexpr auto kLeft = Table::Align::kLeft;

std::string each_after(std::string_view prefix, const std::vector<std::string>& remarks);
std::string in_a_sentence(std::span<const std::string> items, std::string_view last_word);  // "a, b or c"
std::string few_of(std::span<const std::string> items);  // "a, b and c", or "a, b, c, d and 5 more"
std::string ratio_text(const Estimate& ratio);  // "1.52 [1.48, 1.55]", or "1.52" where it has no bounds
std::string setup_text(const Target& target);   // "local (Cortex-A76), cpu back end, neon, 4 threads"
std::string subject_text(const Subject& subject);
Sentences link_remarks(std::span<const std::shared_ptr<Device>> devices);
Sentences sample_remarks(std::string_view verb, int64_t used, const Path& source,
                         const std::vector<SkippedSample>& skipped);
Sentences calibration_remarks(const std::optional<CalibrationSummary>& calibration);

// In validation.cpp. Empty where it passed.
std::string failure_text(const Validation& validation);

// In quantization.cpp.
std::string coverage_text(const Coverage& coverage);
std::vector<std::string> search_remarks(const Search& search);

// In scores_text.cpp.
std::string title_of(std::string_view key);  // "top-1" for "top1"
std::string percent(double fraction);
std::string points(const Estimate& change);
Sentences scoring_remarks(const Method& method, const Evaluation& evaluation);
Sentences checkup_remarks(const Checkup& checkup, std::string_view key);

}  // namespace edgewise
