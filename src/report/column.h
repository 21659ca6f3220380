// A record is described once, as a list of columns. Tables for people (layout.h), sheets (sheet.h) and
// OpenMetrics each take the columns that have something for them.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <optional>
#include <string>
#include <vector>

namespace edgewise {

// An empty optional, and a number that is not finite, leave the cell blank.
struct Cell {
  Cell() = default;
  Cell(std::convertible_to<std::string_view> auto words) : text(std::move(words)) {}
  Cell(std::same_as<bool> auto flag) : text(flag ? "yes" : "no"), number(flag) {}
  template <class Number>
  requires(std::is_arithmetic_v<Number> && !std::same_as<Number, bool>) Cell(Number value) {
    if (!std::isfinite(value)) return;
    text = fmt::to_string(value);
    number = value;
    is_number = true;
  }
  template <class T>
  Cell(const std::optional<T>& value) : Cell(value ? Cell(*value) : Cell()) {}

  std::string text;
  std::optional<double> number;  // for a gauge, and to sort by
  bool is_number = false;        // in a spreadsheet
};

enum class Align { kLeft, kRight };
using enum Align;

// A column in the tables for people.
struct Display {
  std::string title;  // empty leaves the column out of these tables
  std::string text;
  Align align = kRight;
  int position = 0;  // from the left. Equal positions keep the list's order
};

// An OpenMetrics gauge. Columns share one by giving the same name and different labels.
struct Gauge {
  static constexpr std::string_view kMetricUnit = "{metric}";  // the unit of the task's metric

  std::string_view name, unit, help, label;
  double divisor = 1;  // from the column's unit to the gauge's
};

struct Column {
  std::string_view key;  // the heading in CSV and XLSX. Empty leaves the column out of them
  Cell value;
  Display display;
  Gauge gauge;
};

using ColumnList = std::vector<Column>;

}  // namespace edgewise
