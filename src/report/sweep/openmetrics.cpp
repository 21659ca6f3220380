#include "base/text.h"
#include "report/sweep/reports.h"

namespace edgewise {
namespace {

std::string metric_label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value)) text.append(c == '\\' || c == '"' ? "\\" : "").push_back(c);
  return text + '"';
}

// A further label, which may be empty, and the value with it.
using Readings = std::vector<std::pair<std::string, std::optional<double>>>;

struct Gauge {
  std::string_view name, unit, help;
  Readings (*read)(const saved::Row& row);
};

Readings latency_readings(const saved::Row& row) {
  if (!row.latency) return {};
  const auto at = [](const char* name, double ms) {
    return Readings::value_type(metric_label("statistic", name), ms / 1000);
  };
  return {at("min", row.latency->min), at("median", row.latency->median), at("p90", row.latency->p90),
          at("p99", row.latency->p99)};
}

Readings score_readings(const saved::Row& row) {
  Readings readings;
  for (const auto& [key, value] : row.metrics) readings.emplace_back(metric_label("metric", key), value);
  return readings;
}

Readings bounds_of(const std::optional<Estimate>& estimate) {
  if (!estimate) return {};
  return {{metric_label("bound", "value"), estimate->value},
          {metric_label("bound", "low"), estimate->low},
          {metric_label("bound", "high"), estimate->high}};
}

constexpr Gauge kGauges[] = {
    {"ok", "", "1 where the variant was measured",
     [](const saved::Row& r) {
       return Readings{{"", r.status == "ok"}};
     }},
    {"within_budget", "", "1 where it keeps every budget",
     [](const saved::Row& r) {
       return Readings{{"", r.within_budget}};
     }},
    {"confirmed", "", "1 where the evidence confirms that",
     [](const saved::Row& r) {
       return Readings{{"", r.within_budget == true && !r.is_unconfirmed}};
     }},
    {"recommended", "", "1 for the winner",
     [](const saved::Row& r) {
       return Readings{{"", r.is_recommended}};
     }},
    {"samples", "", "How many were scored",
     [](const saved::Row& r) {
       return Readings{{"", r.samples}};
     }},
    {"score_ratio", "ratio", "Accuracy, as a fraction of 1", score_readings},
    {"change_ratio", "ratio", "The headline figure minus the float model's, with its 95% interval",
     [](const saved::Row& r) { return bounds_of(r.change); }},
    {"speedup_ratio", "ratio", "Over the baseline on its device, with its 95% interval",
     [](const saved::Row& r) { return bounds_of(r.speedup); }},
    {"latency_seconds", "seconds", "Of one inference", latency_readings},
    {"memory_bytes", "bytes", "The peak resident memory",
     [](const saved::Row& r) {
       return Readings{{"", r.memory_bytes}};
     }},
    {"size_bytes", "bytes", "Of the file that ships",
     [](const saved::Row& r) {
       return Readings{{"", r.artifact_bytes}};
     }},
};

}  // namespace

std::string openmetrics_report(const saved::Sweep& sweep) {
  std::string text;
  for (const Gauge& gauge : kGauges) {
    const std::string name = fmt::format("edgewise_{}", gauge.name);
    text +=
        fmt::format("# TYPE {0} gauge\n{1}# HELP {0} {2}\n", name,
                    gauge.unit.empty() ? "" : fmt::format("# UNIT {} {}\n", name, gauge.unit), gauge.help);
    for (const saved::Model& model : sweep.models) {
      for (const saved::Group& group : model.groups) {
        for (const saved::Row& row : group.rows) {
          const std::string labels = fmt::format(
              "{},{},{},{}", metric_label("model", model.name), metric_label("recipe", row.recipe),
              metric_label("device", row.device), metric_label("backend", row.backend));
          for (const auto& [label, value] : gauge.read(row)) {
            if (value && std::isfinite(*value))
              text += fmt::format("{}{{{}{}{}}} {}\n", name, labels, label.empty() ? "" : ",", label, *value);
          }
        }
      }
    }
  }
  return text + "# EOF\n";
}

}  // namespace edgewise
