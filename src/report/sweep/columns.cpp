#include "report/sweep/columns.h"

#include "workflow/results/notes.h"

namespace edgewise {
namespace {

// A member of a part of the result, or of the Estimate that a function gives. It is blank where that is
// absent.
template <class Part, class Member>
auto member_of(Part part, Member member) {
  return [=](const ReportRow& row) {
    const auto& found = std::invoke(part, row.variant);
    return found ? ColumnValue(std::invoke(member, *found)) : ColumnValue();
  };
}

auto latency_of(double Latency::*statistic) {
  return member_of(&VariantResult::speed, [=](const Speed& speed) { return speed.latency.*statistic; });
}

double metric_at(const ReportRow& row, size_t index) {
  const std::optional<Evaluation>& evaluation = row.variant.evaluation;
  const bool exists = evaluation && index < row.model.metrics.size();
  const Metric* metric = exists ? evaluation->find_metric(row.model.metrics[index].key) : nullptr;
  return metric ? metric->value : NAN;
}

std::string metric_text(const ReportRow& row, size_t index) {
  return row.variant.primary() ? row.model.metrics[index].format(metric_at(row, index)) : "";
}

std::string change_text(const ReportRow& row) {
  const std::optional<Estimate> change = row.variant.change();
  if (!change || (row.variant.is_baseline() && change->value == 0)) return "";
  return row.variant.primary()->format_change(*change);
}

std::string latency_text(const ReportRow& row) {
  const VariantResult& variant = row.variant;
  if (!variant.speed) return variant.is_ok() || variant.evaluation ? "not timed" : "";
  return fmt::format("{} ({})", format_figure(variant.speed->latency.median),
                     format_figure(variant.speed->latency.p90));
}

std::string speedup_text(const ReportRow& row, bool has_interval) {
  const std::optional<Estimate> speedup = row.variant.speedup();
  if (!speedup) return "";
  return has_interval && speedup->low != speedup->high ? ratio_text(*speedup)
                                                       : fmt::format("{:.2f}", speedup->value);
}

bool has_speedups(const DeviceResults& group) {
  return std::ranges::any_of(group.rows, [](const VariantResult& row) { return row.speedup().has_value(); });
}

constexpr Gauge change_gauge(std::string_view label) {
  return {"change", Gauge::kMetricUnit, "The primary metric minus the float model's, with its 95% interval",
          label};
}

constexpr Gauge latency_gauge(std::string_view label) {
  return {"latency", "seconds", "Of one inference", label, 1000};
}

constexpr Gauge speedup_gauge(std::string_view label) {
  return {"speedup", "ratio", "Over the baseline on its device, with its 95% interval", label};
}

using Row = const ReportRow&;
using Group = const DeviceResults&;

}  // namespace

// Scripts may read a CSV by position, so a new column goes at the end.
std::span<const Column> variant_columns() {  // NOLINT(readability-function-size): it is one table
  static const Column kColumns[] = {
      {"model", [](Row row) { return row.model.name; }},
      {"recipe",
       [](Row row) { return row.variant.recipe; },
       {.position = 1,
        .title = "recipe",
        .text = [](Row row) { return row.label_of(row.variant); },
        .align = kLeft}},
      {"device", [](Row row) { return row.variant.device; }},
      {"backend", [](Row row) { return row.variant.backend; }},
      {"status", [](Row row) { return std::string(row.variant.status()); }},
      {"", [](Row row) { return row.variant.is_ok(); }, {}, {"ok", "", "1 where the variant was measured"}},
      {"recommended",
       [](Row row) { return &row.variant == row.recommended; },
       {},
       {"recommended", "", "1 for the winner"}},
      {"within_budget",
       [](Row row) { return row.variant.budgets.within; },
       {},
       {"within_budget", "", "1 where the variant keeps every budget"}},
      {"budgets_missed", [](Row row) { return join(row.variant.budgets.missed); }},
      {"unconfirmed", [](Row row) { return row.variant.budgets.is_unconfirmed; }},
      {"",
       [](Row row) { return row.variant.budgets.is_confirmed(); },
       {},
       {"confirmed", "", "1 where the evidence confirms that it keeps every budget"}},
      {"",
       [](Row row) { return budget_word(row.variant); },
       {.position = 100, .title = "budget", .align = kLeft}},
      {"figure", [](Row row) { return row.model.primary() ? row.model.primary()->key : ""; }},
      {"score",
       [](Row row) { return metric_at(row, 0); },
       {20, "{0}", [](Row row) { return metric_text(row, 0); },
        [](Group group, Detail) { return !group.model.metrics.empty(); }}},
      {"",
       [](Row row) { return metric_at(row, 1); },
       {30, "{1}", [](Row row) { return metric_text(row, 1); },
        [](Group group, Detail detail) {
          return group.model.metrics.size() > 1 && detail < Detail::kNoSecondMetric;
        }}},
      {"score_low", member_of(&VariantResult::score, &Estimate::low)},
      {"score_high", member_of(&VariantResult::score, &Estimate::high)},
      {"change",
       member_of(&VariantResult::change, &Estimate::value),
       {40, "change [95%]", change_text, [](Group group, Detail) { return group.model.has_task(); }},
       change_gauge(R"(bound="value")")},
      {"change_low", member_of(&VariantResult::change, &Estimate::low), {}, change_gauge(R"(bound="low")")},
      {"change_high",
       member_of(&VariantResult::change, &Estimate::high),
       {},
       change_gauge(R"(bound="high")")},
      {"samples",
       member_of(&VariantResult::evaluation, &Evaluation::samples),
       {},
       {"samples", "", "How many samples were scored"}},
      {"sqnr_db",
       [](Row row) { return row.variant.sqnr_db(); },
       {50, "SQNR dB",
        [](Row row) { return row.variant.sqnr_db() ? format_sqnr(*row.variant.sqnr_db()) : ""; },
        [](Group group, Detail) { return !group.model.has_task(); }}},
      {"min_ms", latency_of(&Latency::min), {}, latency_gauge(R"(statistic="min")")},
      {"median_ms",
       latency_of(&Latency::median),
       {60, "ms (p90)", latency_text},
       latency_gauge(R"(statistic="median")")},
      {"p90_ms", latency_of(&Latency::p90), {}, latency_gauge(R"(statistic="p90")")},
      {"p99_ms", latency_of(&Latency::p99), {}, latency_gauge(R"(statistic="p99")")},
      {"load_ms",
       member_of(&VariantResult::speed,
                 [](const Speed& speed) { return speed.starts.empty() ? NAN : speed.starts[0].load_ms; })},
      {"peak_rss_bytes",
       member_of(&VariantResult::speed, &Speed::peak_rss_bytes),
       {80, "memory",
        [](Row row) { return row.variant.speed ? format_bytes(row.variant.speed->peak_rss_bytes) : ""; }},
       {"memory", "bytes", "The peak resident memory"}},
      {"size_bytes", member_of(&VariantResult::quantized, &Quantized::bytes)},
      {"emulated_format",
       member_of(&VariantResult::compiled, [](const Compiled& c) { return c.facts.emulated_format; })},
      {"cpu", member_of(&VariantResult::target, &TargetInfo::cpu)},
      {"isa", member_of(&VariantResult::target, &TargetInfo::isa)},
      {"threads", member_of(&VariantResult::target,
                            [](const TargetInfo& t) {
                              return t.threads > 0 ? std::optional(t.threads) : std::nullopt;
                            })},
      {"artifact", [](Row row) { return row.variant.artifact.string(); }},
      {"artifact_sha256",
       member_of(&VariantResult::compiled, [](const Compiled& c) { return c.artifact.sha256; })},
      {"reason", member_of(&VariantResult::failure, &Error::describe)},
      {"tool", member_of(&VariantResult::target, &TargetInfo::tool)},
      {"emulated",
       [](Row row) {
         return row.variant.has_emulated_format() || (row.variant.target && row.variant.target->is_emulated);
       }},
      {"artifact_bytes",
       [](Row row) { return row.variant.artifact_bytes(); },
       {10, "size",
        [](Row row) { return row.variant.compiled ? format_bytes(*row.variant.artifact_bytes()) : ""; }},
       {"size", "bytes", "Of the file that ships"}},
      {"build_seconds",
       member_of(&VariantResult::compiled, [](const Compiled& c) { return c.facts.build_seconds; })},
      {"speedup",
       member_of(&VariantResult::speedup, &Estimate::value),
       {70, "speedup [95%]", [](Row row) { return speedup_text(row, true); },
        [](Group group, Detail detail) { return has_speedups(group) && detail == Detail::kFull; }},
       speedup_gauge(R"(bound="value")")},
      {"",
       member_of(&VariantResult::speedup, &Estimate::value),
       {70, "speedup", [](Row row) { return speedup_text(row, false); },
        [](Group group, Detail detail) {
          return has_speedups(group) && detail != Detail::kFull && detail != Detail::kNoSpeedup;
        }}},
      {"speedup_low",
       member_of(&VariantResult::speedup, &Estimate::low),
       {},
       speedup_gauge(R"(bound="low")")},
      {"speedup_high",
       member_of(&VariantResult::speedup, &Estimate::high),
       {},
       speedup_gauge(R"(bound="high")")},
      {"samples_needed", [](Row row) { return row.variant.budgets.samples_needed; }},
  };
  return kColumns;
}

Grid variant_grid(const DeviceResults& group, Detail detail) {
  std::vector<const Column*> shown;
  for (const Column& column : variant_columns()) {
    const Display& display = column.display;
    if (display.position > 0 && (!display.is_shown || display.is_shown(group, detail)))
      shown.push_back(&column);
  }
  std::ranges::stable_sort(shown, {}, [](const Column* column) { return column->display.position; });
  const std::vector<MetricDefinition>& metrics = group.model.metrics;
  const auto name_at = [&](size_t index) { return index < metrics.size() ? metrics[index].name : ""; };
  Grid grid{.rows = std::vector<std::vector<Grid::Cell>>(group.rows.size())};
  for (const Column* column : shown) {
    const Display& display = column->display;
    grid.columns.push_back({fmt::format(fmt::runtime(display.title), name_at(0), name_at(1)), display.align});
    for (size_t i = 0; i < group.rows.size(); ++i) {
      const ReportRow row{group, group.rows[i]};
      const ColumnValue value = column->value(row);
      const auto as_it_is = [](const auto& cell) { return fmt::to_string(cell); };
      grid.rows[i].push_back(
          {display.text ? display.text(row) : std::visit(as_it_is, value.cell), value.number});
    }
  }
  return grid;
}

Grid loss_split_grid(const DeviceResults& group) {
  Grid grid{{{"recipe", kLeft}, {"from quantization"}, {"from the device and back end"}}};
  for (const VariantResult& row : group.rows) {
    if (!row.loss_split || !row.primary() || (row.target && row.target->is_like_host)) continue;
    const auto cell = [&](const Estimate& part) {
      return Grid::Cell{part.is_exactly_zero() ? "none" : row.primary()->format_change(part), part.value};
    };
    grid.rows.push_back(
        {{group.label_of(row)}, cell(row.loss_split->quantization), cell(row.loss_split->device)});
  }
  return grid;
}

}  // namespace edgewise
