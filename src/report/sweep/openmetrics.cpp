#include <map>

#include "report/sweep/columns.h"
#include "report/sweep/reports.h"

namespace edgewise {
namespace {

std::string gauge_label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value)) text.append(c == '\\' || c == '"' ? "\\" : "").push_back(c);
  return text + '"';
}

// OpenMetrics wants the samples of a family together, after the family's description.
class GaugeFamilies {
 public:
  // A metric in percent is a ratio. Any other has its unit in a label, since a family has only one unit.
  void add(const Gauge& gauge, std::string labels, std::optional<double> value,
           const MetricDefinition* metric) {
    std::string_view unit = gauge.unit;
    if (unit == Gauge::kMetricUnit) {
      const bool is_ratio = !metric || metric->unit == MetricDefinition::kPercent;
      unit = is_ratio ? "ratio" : "";
      if (!is_ratio) labels += "," + gauge_label("unit", metric->unit);
    }
    const std::string name = fmt::format("edgewise_{}{}{}", gauge.name, unit.empty() ? "" : "_", unit);
    std::string& text = texts_[name];
    if (text.empty()) {
      names_.push_back(name);
      text = fmt::format("# TYPE {0} gauge\n{1}# HELP {0} {2}\n", name,
                         unit.empty() ? "" : fmt::format("# UNIT {} {}\n", name, unit), gauge.help);
    }
    if (!value || !std::isfinite(*value)) return;
    text += fmt::format("{}{{{}{}{}}} {}\n", name, labels, gauge.label.empty() ? "" : ",", gauge.label,
                        *value / gauge.divisor);
  }

  std::string text() const {
    std::string all;
    for (const std::string& name : names_) all += texts_.at(name);
    return all + "# EOF\n";
  }

 private:
  std::vector<std::string> names_;
  std::map<std::string, std::string> texts_;
};

}  // namespace

std::string openmetrics_report(const SweepResults& sweep) {
  constexpr Gauge kScore{"score", Gauge::kMetricUnit, "Each metric of the task"};
  GaugeFamilies families;
  for (const DeviceResults& group : sweep.by_device()) {
    for (const VariantResult& row : group.rows) {
      const std::string labels = fmt::format(
          "{},{},{},{}", gauge_label("model", group.model.name), gauge_label("recipe", row.recipe),
          gauge_label("device", row.device), gauge_label("backend", row.backend));
      for (const Column& column : variant_columns()) {
        if (!column.gauge.name.empty())
          families.add(column.gauge, labels, column.value({group, row}).number, group.model.primary());
      }
      if (!row.evaluation) continue;
      for (const Metric& metric : row.evaluation->metrics)
        families.add(kScore, labels + "," + gauge_label("metric", metric.key), metric.value, &metric);
    }
  }
  return families.text();
}

}  // namespace edgewise
