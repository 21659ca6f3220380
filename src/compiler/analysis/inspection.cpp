#include "compiler/analysis/inspection.h"

#include "compiler/analysis/layer.h"

namespace edgewise {

Result<Inspection> inspect(const Model& model, const ImportOptions& options,
                           const analysis::TargetProfile* target, const analysis::LoadCheck& check_load) {
  ModelInfo info = EW_TRY(read_model_info(model, options));
  Inspection result{.name = model.name(), .info = std::move(info)};
  for (const Path& file : model.files()) {
    std::error_code error;
    if (const uintmax_t size = std::filesystem::file_size(file, error); !error) result.file_bytes += size;
  }
  for (ModelInfo::Node& node : result.info.nodes) {
    if (!node.macs && node.runs_once) node.macs = analysis::Layer(result.info, node).macs();
  }
  result.weights = analysis::find_weights(result.info);
  result.counts = analysis::count(result.info, result.weights);
  result.findings = analysis::collect_findings(result.info, result.weights);
  if (target && target->others == analysis::TargetProfile::Others::kEngine)
    analysis::check_on_engine(result.info, check_load);
  if (target) result.target = analysis::check_target(result.info, result.counts, *target);
  // So that many models can be compared in the memory of one.
  for (ModelInfo::Value& value : result.info.values) value.constant.reset();
  result.info.lowered = {};
  return result;
}

}  // namespace edgewise
