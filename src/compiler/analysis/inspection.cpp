#include "compiler/analysis/inspection.h"

#include "compiler/analysis/layer.h"

namespace edgewise {

Result<Inspection> inspect(const Model& model, const ImportOptions& options,
                           const analysis::TargetProfile* target, const analysis::LoadCheck& check_load) {
  Survey info = EW_TRY(survey_model(model, options));
  Inspection result{.name = model.name(), .survey = std::move(info)};
  for (const Path& file : model.files()) {
    std::error_code error;
    if (const uintmax_t size = std::filesystem::file_size(file, error); !error) result.file_bytes += size;
  }
  for (Survey::Node& node : result.survey.nodes) {
    if (!node.macs && node.runs_once) node.macs = analysis::Layer(result.survey, node).macs();
  }
  result.weights = analysis::find_weights(result.survey);
  result.counts = analysis::count(result.survey, result.weights);
  result.findings = analysis::collect_findings(result.survey, result.weights);
  if (target && target->others == analysis::TargetProfile::Others::kEngine)
    analysis::check_on_engine(result.survey, check_load);
  if (target) result.target = analysis::check_target(result.survey, result.counts, *target);
  // So that many models can be compared in the memory of one.
  for (Survey::Value& value : result.survey.values) value.constant.reset();
  result.survey.lowered = {};
  return result;
}

}  // namespace edgewise
