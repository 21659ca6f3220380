#include "report/sweep/columns.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"

namespace edgewise {

std::vector<Sheet> report_sheets(const SweepResults& sweep) {
  const auto sheet_of_parts = [](const char* name, std::vector<std::string> header) {
    header.insert(header.begin(), {"model", "recipe", "device", "backend"});
    return Sheet{name, std::move(header)};
  };
  Sheet variants, metrics = sheet_of_parts("metrics", {"metric", "value"}),
                  layers = sheet_of_parts("layers", {"layer", "op", "ms", "sqnr_db"}),
                  classes = sheet_of_parts("classes", {"id", "class", "support", "recall_or_ap"}),
                  method{"method", {"model", "fact", "value"}};
  for (const ModelResults& model : sweep.models) {
    for (const auto& [title, value] : provenance_of(sweep, model))
      method.rows.push_back({model.name, title, value});
  }
  for (const DeviceResults& group : sweep.by_device()) {
    for (const VariantResult& row : group.rows) {
      const auto add = [&](Sheet& sheet, std::vector<Cell> cells) {
        cells.insert(cells.begin(), {group.model.name, row.recipe, row.device, row.backend});
        sheet.rows.push_back(std::move(cells));
      };
      const ColumnList columns = variant_columns(group, row);
      if (variants.rows.empty()) variants = Sheet::for_columns("variants", columns);
      variants.add_columns(columns);
      for (const LayerSummary& layer : layers_of(row))
        add(layers, {layer.name, layer.op, layer.ms, layer.sqnr_db});
      if (!row.evaluation) continue;
      for (const Metric& metric : row.evaluation->metrics) add(metrics, {metric.key, metric.value});
      for (const auto& [id, score] : class_scores_of(row))
        add(classes, {id, score.name, score.support, score.value});
    }
  }
  return {variants, metrics, layers, classes, method};
}

}  // namespace edgewise
