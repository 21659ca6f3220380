#include "report/sweep/columns.h"
#include "report/sweep/reports.h"
#include "report/sweep/summary.h"
#include "report/sweep/variant_details.h"

namespace edgewise {
namespace {

std::span<const Column> identity_columns() { return variant_columns().first(4); }

Sheet sheet_with(const char* name, std::span<const Column> columns,
                 const std::vector<std::string>& more = {}) {
  Sheet sheet{name};
  for (const Column& column : columns) {
    if (!column.key.empty()) sheet.header.emplace_back(column.key);
  }
  append(sheet.header, more);
  return sheet;
}

void add_row(Sheet& sheet, std::span<const Column> columns, const ReportRow& row,
             const std::vector<Cell>& more = {}) {
  std::vector<Cell>& cells = sheet.rows.emplace_back();
  for (const Column& column : columns) {
    if (!column.key.empty()) cells.push_back(column.value(row).cell);
  }
  cells.insert(cells.end(), more.begin(), more.end());
}

}  // namespace

std::vector<Sheet> report_sheets(const SweepResults& sweep) {
  Sheet variants = sheet_with("variants", variant_columns()),
        metrics = sheet_with("metrics", identity_columns(), {"metric", "value"}),
        layers = sheet_with("layers", identity_columns(), {"layer", "op", "ms", "sqnr_db"}),
        classes = sheet_with("classes", identity_columns(), {"id", "class", "support", "recall_or_ap"}),
        method{"method", {"model", "fact", "value"}};
  for (const ModelResults& model : sweep.models) {
    for (const auto& [title, value] : provenance_of(sweep, model))
      method.rows.push_back({model.name, title, value});
  }
  for (const DeviceResults& group : sweep.by_device()) {
    for (const VariantResult& variant : group.rows) {
      const ReportRow row{group, variant};
      add_row(variants, variant_columns(), row);
      for (const LayerSummary& layer : layers_of(variant))
        add_row(layers, identity_columns(), row,
                {layer.name, layer.op, layer.ms.value_or(NAN), layer.sqnr_db.value_or(NAN)});
      if (!variant.evaluation) continue;
      for (const Metric& metric : variant.evaluation->metrics)
        add_row(metrics, identity_columns(), row, {metric.key, metric.value});
      for (const auto& [id, score] : class_scores_of(variant))
        add_row(classes, identity_columns(), row, {id, score.name, score.support, score.value});
    }
  }
  return {variants, metrics, layers, classes, method};
}

}  // namespace edgewise
