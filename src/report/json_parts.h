// What several commands' JSON has in common.
#pragma once

#include "report/json_document.h"
#include "workflow/results/commands.h"

namespace edgewise {

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json number_or_null(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

Json port_json(const Port& port);
Json target_json(const Target& target);
// What a vendor's compiler did, if any.
Json fitting_json(const ArtifactInfo& artifact);
Json failure_json(const Error& error);
Json links_json(std::vector<std::shared_ptr<Device>> devices);
Json subject_json(const Subject& subject);
Json preprocess_json(const std::optional<Preprocess>& given);
Json samples_json(int64_t used, const std::vector<SkippedSample>& skipped);
Json calibration_json(const std::optional<CalibrationSummary>& calibration);

// In json.cpp.
Json speed_json(const Speed& speed);
Json estimate_json(const Estimate& estimate);
void mark_emulation(Json& json, const std::string& format);

// In validation.cpp.
Json validation_json(const Validation& validation);

// In quantization.cpp.
Json coverage_json(const std::optional<Coverage>& coverage);
Json search_json(const Search& search);

// In scores_json.cpp.
Json method_json(const Method& method);
Json evaluation_json(const Evaluation& evaluation);
Json change_json(const Estimate& change);
Json changes_json(const std::vector<Change>& changes);
Json checkup_json(const Checkup& checkup);
Json scores_json(const Scores& scores);

}  // namespace edgewise
