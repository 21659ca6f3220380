// What the terminal, Markdown and the page all say of one model on one device. It is plain text, which each
// escapes.
#pragma once

#include "report/sweep/saved.h"

namespace edgewise::saved {

struct Grid {
  struct Cell {
    std::string text;
    std::optional<double> number;  // to sort by
  };

  std::vector<Table::Column> columns;
  std::vector<std::vector<Cell>> rows;
};

struct Advice {
  const Row* row = nullptr;  // null where nothing is recommended
  std::string reason;
  bool is_open = false;  // what a budget is about was not measured
  Sentences doubts;      // what the evidence leaves open about the row, and what would settle it

  bool is_confirmed() const { return row && !row->is_unconfirmed; }
  // What goes before the name of its file.
  const char* verdict() const { return is_confirmed() ? "Ship" : "Likely winner, unconfirmed:"; }
};

// One for each back end.
Sentences headings_of(const Model& model, const Group& group);
// From the widest to the narrowest. Each leaves out one thing more.
enum class Detail { kFull, kNoSpeedupInterval, kNoSecondMetric, kNoSpeedup };

// A line for each of the group's rows.
Grid variant_grid(const Model& model, const Group& group, Detail detail = Detail::kFull);
// It has no rows on this machine's own engine, where all of a change is the recipe's.
Grid split_grid(const Group& group);
// Each is made once, for all the recipes that it is true of.
Sentences remarks_of(const Group& group);
Advice advice_on(const Model& model, const Group& group);
// "a top-1 drop of 1 point and 20 ms"
std::string budgets_of(const Model& model, const Row& row);
std::string decibels(double sqnr);  // "exact" where there is no error
// "within", "over", "too slow", "failed" and so on.
std::string standing_of(const Row& row);
// How the figures came about: pairs of a title and a value.
std::vector<std::pair<std::string, std::string>> provenance_of(const Sweep& sweep, const Model& model);

}  // namespace edgewise::saved
