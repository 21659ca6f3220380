#include "report/sweep/columns.h"
#include "report/sweep/reports.h"

namespace edgewise {
namespace {

std::string gauge_label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value)) text.append(c == '\\' || c == '"' ? "\\" : "").push_back(c);
  return text + '"';
}

// `families` has each family's text, since OpenMetrics wants its samples together, after its description. A
// metric in percent is a ratio. Any other has its unit in a label, since a family has only one unit.
void add_sample(Named<std::string>& families, const Gauge& gauge, std::string labels, const Cell& value,
                const MetricDefinition* metric) {
  std::string_view unit = gauge.unit;
  if (unit == Gauge::kMetricUnit) {
    const bool is_ratio = !metric || metric->unit == MetricDefinition::kPercent;
    unit = is_ratio ? "ratio" : "";
    if (!is_ratio) labels += "," + gauge_label("unit", metric->unit);
  }
  const std::string name = fmt::format("edgewise_{}{}{}", gauge.name, unit.empty() ? "" : "_", unit);
  if (!find_named(families, name))
    families.emplace_back(
        name, fmt::format("# TYPE {0} gauge\n{1}# HELP {0} {2}\n", name,
                          unit.empty() ? "" : fmt::format("# UNIT {} {}\n", name, unit), gauge.help));
  if (!value.number) return;
  std::ranges::find(families, name, &Named<std::string>::value_type::first)->second +=
      fmt::format("{}{{{}{}{}}} {}\n", name, labels, gauge.label.empty() ? "" : ",", gauge.label,
                  *value.number / gauge.divisor);
}

}  // namespace

std::string openmetrics_report(const SweepResults& sweep) {
  constexpr Gauge kScore{"score", Gauge::kMetricUnit, "Each metric of the task"};
  Named<std::string> families;
  for (const DeviceResults& group : sweep.by_device()) {
    for (const VariantResult& row : group.rows) {
      const std::string labels = fmt::format(
          "{},{},{},{}", gauge_label("model", group.model.name), gauge_label("recipe", row.recipe),
          gauge_label("device", row.device), gauge_label("backend", row.backend));
      for (const Column& column : variant_columns(group, row)) {
        if (!column.gauge.name.empty())
          add_sample(families, column.gauge, labels, column.value, group.model.primary());
      }
      if (!row.evaluation) continue;
      for (const Metric& metric : row.evaluation->metrics)
        add_sample(families, kScore, labels + "," + gauge_label("metric", metric.key), metric.value, &metric);
    }
  }
  std::string text;
  for (const auto& family : families) text += family.second;
  return text + "# EOF\n";
}

}  // namespace edgewise
