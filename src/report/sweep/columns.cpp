#include "report/sweep/columns.h"

#include "workflow/results/notes.h"

namespace edgewise {
namespace {

constexpr Estimate kUnmeasured{NAN, NAN, NAN};

// One of the model's metrics, which is shown only where the model has that many.
Column metric_column(std::string_view key, const ModelResults& model, const VariantResult& row,
                     size_t index) {
  if (index >= model.metrics.size()) return {key};
  const MetricDefinition& definition = model.metrics[index];
  const Metric* metric = row.evaluation ? row.evaluation->find_metric(definition.key) : nullptr;
  const double value = metric ? metric->value : NAN;
  return {key, value, {definition.name, row.primary() ? definition.format(value) : ""}};
}

std::string change_text(const VariantResult& row) {
  const std::optional<Estimate> change = row.change();
  if (!change || (row.is_baseline() && change->value == 0)) return "";
  return row.primary()->format_change(*change);
}

std::string latency_text(const VariantResult& row) {
  if (!row.speed) return row.is_ok() || row.evaluation ? "not timed" : "";
  return fmt::format("{} ({})", format_significant(row.speed->latency.median),
                     format_significant(row.speed->latency.p90));
}

Display speedup_display(const Estimate& speedup, Detail detail) {
  if (detail == Detail::kNoSpeedup) return {};
  Display display{.title = detail == Detail::kFull ? "speedup [95%]" : "speedup", .position = 1};
  const bool has_interval = detail == Detail::kFull && speedup.low != speedup.high;
  if (!std::isnan(speedup.value))
    display.text = has_interval ? ratio_text(speedup) : fmt::format("{:.2f}", speedup.value);
  return display;
}

Gauge change_gauge(std::string_view label) {
  return {"change", Gauge::kMetricUnit, "The primary metric minus the float model's, with its 95% interval",
          label};
}

Gauge latency_gauge(std::string_view label) {
  return {"latency", "seconds", "Latency of one inference", label, 1000};
}

Gauge speedup_gauge(std::string_view label) {
  return {"speedup", "ratio", "Speedup over the baseline on its device, with its 95% interval", label};
}

}  // namespace

// Each column is {key, value, Display, Gauge}. Scripts may read a CSV by position, so a new column goes at
// the end.
ColumnList variant_columns(const DeviceResults& group, const VariantResult& row, Detail detail) {
  const ModelResults& model = group.model;
  const Estimate score = row.score().value_or(kUnmeasured), change = row.change().value_or(kUnmeasured),
                 speedup = row.speedup().value_or(kUnmeasured);
  const std::optional<Speed>& speed = row.speed;
  const Latency latency = speed ? speed->latency : Latency{NAN, NAN, NAN, NAN};
  const TargetInfo target = row.target.value_or(TargetInfo{});
  const Compiled compiled = row.compiled.value_or(Compiled{});
  const std::optional<double> sqnr_db = row.sqnr_db();
  return {
      {"model", model.name},
      {"recipe",
       row.recipe,
       {.title = "recipe", .text = group.label_of(row), .align = kLeft, .position = -2}},
      {"device", row.device},
      {"backend", row.backend},
      {"status", name_of(row.status())},
      {"", row.is_ok(), {}, {"ok", "", "1 where the variant was measured"}},
      {"recommended", &row == group.recommended, {}, {"recommended", "", "1 for the winner"}},
      {"within_budget",
       row.budgets.within,
       {},
       {"within_budget", "", "1 where the variant is within every budget"}},
      {"budgets_missed", join(row.budgets.missed, name_of<BudgetKind>)},
      {"unconfirmed", row.budgets.is_unconfirmed},
      {"",
       row.budgets.is_confirmed(),
       {},
       {"confirmed", "", "1 where the evidence confirms that the variant is within every budget"}},
      {"", "", {.title = "budget", .text = budget_word(row), .align = kLeft, .position = 3}},
      {"figure", model.primary() ? model.primary()->key : ""},
      metric_column("score", model, row, 0),
      detail < Detail::kNoSecondMetric ? metric_column("", model, row, 1) : Column(),
      {"score_low", score.low},
      {"score_high", score.high},
      {"change",
       change.value,
       {model.has_task() ? "change [95%]" : "", change_text(row)},
       change_gauge(R"(bound="value")")},
      {"change_low", change.low, {}, change_gauge(R"(bound="low")")},
      {"change_high", change.high, {}, change_gauge(R"(bound="high")")},
      {"samples",
       row.evaluation ? row.evaluation->samples : Cell(),
       {},
       {"samples", "", "How many samples were scored"}},
      {"sqnr_db", sqnr_db, {model.has_task() ? "" : "SQNR dB", sqnr_db ? format_sqnr(*sqnr_db) : ""}},
      {"min_ms", latency.min, {}, latency_gauge(R"(statistic="min")")},
      {"median_ms", latency.median, {"ms (p90)", latency_text(row)}, latency_gauge(R"(statistic="median")")},
      {"p90_ms", latency.p90, {}, latency_gauge(R"(statistic="p90")")},
      {"p99_ms", latency.p99, {}, latency_gauge(R"(statistic="p99")")},
      {"load_ms", speed && !speed->starts.empty() ? speed->starts[0].load_ms : NAN},
      {"peak_rss_bytes",
       speed ? speed->peak_rss_bytes : Cell(),
       {.title = "memory", .text = speed ? format_bytes(speed->peak_rss_bytes) : "", .position = 2},
       {"memory", "bytes", "The peak resident memory"}},
      {"size_bytes", row.quantized ? row.quantized->bytes() : Cell()},
      {"emulated_format", compiled.info.emulated_format},
      {"cpu", target.cpu},
      {"isa", target.isa},
      {"threads", target.threads > 0 ? target.threads : Cell()},
      {"artifact", row.artifact.string()},
      {"artifact_sha256", compiled.artifact.sha256},
      {"reason", row.failure ? row.failure->describe() : ""},
      {"tool", target.tool},
      {"emulated", row.has_emulated_format() || target.is_emulated},
      {"artifact_bytes",
       row.artifact_bytes(),
       {.title = "size", .text = row.compiled ? format_bytes(compiled.artifact.bytes) : "", .position = -1},
       {"size", "bytes", "Size of the compiled artifact"}},
      {"build_seconds", compiled.info.build_seconds},
      {"speedup", speedup.value, speedup_display(speedup, detail), speedup_gauge(R"(bound="value")")},
      {"speedup_low", speedup.low, {}, speedup_gauge(R"(bound="low")")},
      {"speedup_high", speedup.high, {}, speedup_gauge(R"(bound="high")")},
      {"samples_needed", row.budgets.samples_needed},
  };
}

Table variant_table(const DeviceResults& group, Detail detail) {
  const bool has_speedups =
      std::ranges::any_of(group.rows, [](const VariantResult& row) { return row.speedup().has_value(); });
  Table table;
  for (const VariantResult& row : group.rows) {
    ColumnList columns = variant_columns(group, row, detail);
    if (!has_speedups) std::erase_if(columns, [](const Column& column) { return column.key == "speedup"; });
    table.add_columns(std::move(columns));
  }
  return table;
}

Table loss_split_table(const DeviceResults& group) {
  Table table;
  for (const VariantResult& row : group.rows) {
    if (!row.loss_split || !row.primary() || row.is_host_reference) continue;
    const auto column = [&](const char* title, const Estimate& part) {
      return Column{
          "", part.value, {title, part.is_exactly_zero() ? "none" : row.primary()->format_change(part)}};
    };
    table.add_columns({{.display = {"recipe", group.label_of(row), kLeft}},
                       column("from quantization", row.loss_split->quantization),
                       column("from the device and back end", row.loss_split->device)});
  }
  return table;
}

}  // namespace edgewise
