#include "analysis/inspection.h"

namespace edgewise {

Result<Inspection> inspect(const Model& model, const ImportOptions& options,
                           const analysis::TargetProfile* target) {
  Inspection result{.name = model.path().string(), .survey = EW_TRY(survey_model(model, options))};
  for (const Path& file : model.files()) {
    std::error_code error;
    if (const uintmax_t size = std::filesystem::file_size(file, error); !error) result.file_bytes += size;
  }
  result.weights = analysis::find_weights(result.survey);
  result.counts = analysis::count(result.survey, result.weights);
  result.findings = analysis::find_trouble(result.survey, result.weights);
  if (target) result.target = analysis::check_target(result.survey, result.counts, *target);
  // So that many models can be compared in the memory of one.
  for (Survey::Value& value : result.survey.values) value.constant.reset();
  return result;
}

}  // namespace edgewise
