// The columns of a sweep's results. The terminal, Markdown, HTML, JUnit, CSV, XLSX and OpenMetrics all take
// theirs from the one table in columns.cpp.
#pragma once

#include <functional>

#include "report/layout.h"
#include "report/sheet.h"
#include "workflow/results/results.h"

namespace edgewise {

// One variant, with the others on its device.
struct ReportRow : DeviceResults {
  const VariantResult& variant;
};

// Blank where it was not measured.
struct ColumnValue {
  ColumnValue() = default;
  ColumnValue(std::string text) : cell(std::move(text)) {}
  ColumnValue(bool flag) : cell(flag ? "yes" : "no"), number(flag) {}
  ColumnValue(int64_t count) : cell(count), number(count) {}
  ColumnValue(double value)
      : cell(value), number(std::isfinite(value) ? std::optional(value) : std::nullopt) {}
  template <class T>
  ColumnValue(const std::optional<T>& value) : ColumnValue(value ? ColumnValue(*value) : ColumnValue()) {}

  Cell cell;                     // for a spreadsheet
  std::optional<double> number;  // for a gauge, and to sort by
};

// How wide a table for people is. Each leaves out one thing more than the last.
enum class Detail { kFull, kNoSpeedupInterval, kNoSecondMetric, kNoSpeedup };

// A column in the tables for people.
struct Display {
  int position = 0;        // from the left. 0 leaves the column out of these tables
  std::string_view title;  // "{0}" and "{1}" stand for the names of the first two metrics
  std::string (*text)(const ReportRow& row) = nullptr;                    // null shows the value as it is
  bool (*is_shown)(const DeviceResults& group, Detail detail) = nullptr;  // null always shows it
  Table::Align align = Table::Align::kRight;
};

// An OpenMetrics gauge. Columns share one by giving the same name and different labels.
struct Gauge {
  static constexpr std::string_view kMetricUnit = "{metric}";  // the unit of the task's metric

  std::string_view name, unit, help, label;
  double divisor = 1;  // from the column's unit to the gauge's
};

struct Column {
  std::string_view key;  // the heading in CSV and XLSX. Empty leaves the column out of them
  std::function<ColumnValue(const ReportRow& row)> value;
  Display display;
  Gauge gauge;
};

// The first four identify the variant.
std::span<const Column> variant_columns();

// A table for people, as plain text.
struct Grid {
  struct Cell {
    std::string text;
    std::optional<double> number;  // to sort by
  };

  std::vector<Table::Column> columns;
  std::vector<std::vector<Cell>> rows;
};

// A line for each variant.
Grid variant_grid(const DeviceResults& group, Detail detail = Detail::kFull);
// It has no rows on this machine's own engine, where all of a change comes from quantization.
Grid loss_split_grid(const DeviceResults& group);

}  // namespace edgewise
