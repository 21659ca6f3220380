// The `auto` recipe: raises layers to float until a budget of accuracy is kept.
#pragma once

#include "evaluation/tasks/test_set.h"
#include "workflow/results/budget.h"
#include "workflow/search/sensitivity.h"

namespace edgewise {

// Halves of a dataset, each with its share of each class.
struct SearchSets {
  DataLoader searched, held_out;

  static Result<SearchSets> of(const DataLoader& loader, uint64_t seed);
  // Calibration samples, less those that have the contents of a held-out one. They would flatter its score.
  DataLoader without_held_out(const DataLoader& calibration) const;
};

struct SearchJob {
  const Graph& model;
  const Recipe& recipe;
  const RecipeOptions& options;
  const SearchSets& sets;
  const TaskOptions& task;
  Budget budget;
  const Target& target;  // where the costs are measured
};

struct Found {
  Variant variant;
  Search search;
};

// Where the budget cannot be kept, this is the nearest that it came.
Result<Found> search_for_budget(const SearchJob& job);

}  // namespace edgewise
