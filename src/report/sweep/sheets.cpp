#include "base/text.h"
#include "report/sweep/reports.h"
#include "report/sweep/wording.h"

namespace edgewise {
namespace {

template <class Number>
Cell cell_of(const std::optional<Number>& number) {
  return number ? Cell(*number) : Cell();
}

Cell yes_or_no(std::optional<bool> answer) { return !answer ? "" : *answer ? "yes" : "no"; }

std::vector<Cell> after_identity(const saved::Model& model, const saved::Row& row,
                                 const std::vector<Cell>& more) {
  std::vector<Cell> cells = {model.name, row.recipe, row.device, row.backend};
  cells.insert(cells.end(), more.begin(), more.end());
  return cells;
}

Sheet sheet_of_variants(const char* name, const std::vector<std::string>& more) {
  Sheet sheet{name, {"model", "recipe", "device", "backend"}};
  sheet.header.insert(sheet.header.end(), more.begin(), more.end());
  return sheet;
}

std::vector<Cell> variant_figures(const saved::Model& model, const saved::Row& row) {
  const Estimate none{NAN, NAN, NAN}, score = row.score.value_or(none), change = row.change.value_or(none),
                                      speedup = row.speedup.value_or(none);
  const Latency ms = row.latency.value_or(Latency{NAN, NAN, NAN, NAN});
  return {row.status,
          yes_or_no(row.is_recommended),
          yes_or_no(row.within_budget),
          join(row.budgets_missed),
          yes_or_no(row.is_unconfirmed),
          model.figure,
          cell_of(row.metric(model.figure)),
          score.low,
          score.high,
          change.value,
          change.low,
          change.high,
          cell_of(row.samples),
          cell_of(row.sqnr_db),
          ms.min,
          ms.median,
          ms.p90,
          ms.p99,
          cell_of(row.load_ms),
          cell_of(row.memory_bytes),
          cell_of(row.size_bytes),
          row.emulated_format,
          row.cpu,
          row.isa,
          row.threads > 0 ? Cell(row.threads) : Cell(),
          row.artifact,
          row.artifact_sha256,
          row.reason,
          row.tool,
          yes_or_no(row.is_emulated),
          cell_of(row.artifact_bytes),
          cell_of(row.build_seconds),
          speedup.value,
          speedup.low,
          std::isfinite(speedup.high) ? Cell(speedup.high) : Cell(),
          cell_of(row.samples_needed)};
}

}  // namespace

std::vector<Sheet> report_sheets(const saved::Sweep& sweep) {
  Sheet variants = sheet_of_variants("variants", {"status",
                                                  "recommended",
                                                  "within_budget",
                                                  "budgets_missed",
                                                  "unconfirmed",
                                                  "figure",
                                                  "score",
                                                  "score_low",
                                                  "score_high",
                                                  "change",
                                                  "change_low",
                                                  "change_high",
                                                  "samples",
                                                  "sqnr_db",
                                                  "min_ms",
                                                  "median_ms",
                                                  "p90_ms",
                                                  "p99_ms",
                                                  "load_ms",
                                                  "peak_rss_bytes",
                                                  "size_bytes",
                                                  "emulated_format",
                                                  "cpu",
                                                  "isa",
                                                  "threads",
                                                  "artifact",
                                                  "artifact_sha256",
                                                  "reason",
                                                  "tool",
                                                  "emulated",
                                                  "artifact_bytes",
                                                  "build_seconds",
                                                  "speedup",
                                                  "speedup_low",
                                                  "speedup_high",
                                                  "samples_needed"});
  Sheet metrics = sheet_of_variants("metrics", {"metric", "value"}),
        layers = sheet_of_variants("layers", {"layer", "op", "ms", "sqnr_db"}),
        classes = sheet_of_variants("classes", {"id", "class", "support", "recall_or_ap"}),
        method{"method", {"model", "fact", "value"}};
  for (const saved::Model& model : sweep.models) {
    for (const auto& [title, value] : provenance_of(sweep, model))
      method.rows.push_back({model.name, title, value});
    for (const saved::Group& group : model.groups) {
      for (const saved::Row& row : group.rows) {
        const auto add = [&](Sheet& sheet, const std::vector<Cell>& cells) {
          sheet.rows.push_back(after_identity(model, row, cells));
        };
        add(variants, variant_figures(model, row));
        for (const auto& metric : row.metrics) add(metrics, {metric.first, metric.second});
        for (const saved::Layer& layer : row.layers)
          add(layers, {layer.name, layer.op, cell_of(layer.ms), cell_of(layer.sqnr_db)});
        for (const auto& one : row.classes)
          add(classes, {one.first, one.second.name, one.second.support, one.second.score});
      }
    }
  }
  return {variants, metrics, layers, classes, method};
}

}  // namespace edgewise
