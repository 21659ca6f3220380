#include "compiler/analysis/inspection.h"

namespace edgewise {

Result<Inspection> inspect(const Model& model, const ImportOptions& options,
                           const analysis::TargetProfile* target, const analysis::LoadCheck& check_load) {
  ModelInfo info = EW_TRY(read_model_info(model, options));
  Inspection result{.name = model.name(), .info = std::move(info)};
  for (const Path& file : model.files()) {
    std::error_code error;
    if (const uintmax_t size = std::filesystem::file_size(file, error); !error) result.file_bytes += size;
  }
  for (size_t index = 0; ModelInfo::Node & node : result.info.nodes) {
    if (!node.macs && node.runs_once) node.macs = analysis::Layer(result.info, node).macs();
    if (node.op != "Constant") result.layers.push_back(index);
    ++index;
  }
  result.weights = analysis::find_weights(result.info);
  result.findings = analysis::collect_findings(result.info, result.weights);
  std::erase_if(result.weights, [](const analysis::Weight& weight) { return !weight.is_parameter; });
  result.counts = analysis::count(result.info, result.weights);
  if (target) result.target = analysis::check_target(result.info, result.counts, *target, check_load);
  // So that many models can be compared in the memory of one.
  for (ModelInfo::Value& value : result.info.values) value.constant.reset();
  result.info.lowered = {};
  return result;
}

}  // namespace edgewise
