// The `auto` recipe: a mixed-precision search, which raises layers' precision until the accuracy budget is
// met, and lowers others' until the size fits.
#pragma once

#include "evaluation/tasks/test_set.h"
#include "workflow/results/budget.h"
#include "workflow/search/sensitivity.h"

namespace edgewise {

// Stratified halves of a dataset: one to search on, and one to confirm the result on.
struct SearchSets {
  DataLoader searched, held_out;

  static Result<SearchSets> of(const DataLoader& loader, uint64_t seed);
  // Calibration samples, less those that have the contents of a held-out one. They would flatter its score.
  DataLoader without_held_out(const DataLoader& calibration) const;
};

struct SearchArgs {
  const Graph& model;
  const Recipe& recipe;
  const RecipeOptions& options;
  const SearchSets& sets;
  const TaskOptions& task;
  AccuracyBudget budget;
  std::optional<int64_t> max_bytes;
  const Target& target;  // where the costs are measured
};

struct SearchResult {
  Variant variant;
  Search search;
};

// Where the budget cannot be kept, this is the nearest that it came.
Result<SearchResult> search_for_budget(const SearchArgs& args);

}  // namespace edgewise
