// What several formats say of a sweep, before any markup.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// The recommendation, in words.
struct Advice {
  const VariantResult* row = nullptr;  // null where nothing is recommended
  std::string reason;
  bool is_unmeasured = false;  // nothing is recommended because something with a budget was not measured
  Strings warnings;  // what is unconfirmed about the row, what would confirm it, and what to try next

  bool is_confirmed() const { return row && !row->budgets.is_unconfirmed; }
  // The words before the name of the row's file.
  const char* headline() const { return is_confirmed() ? "Ship" : "Likely winner, unconfirmed:"; }
};

Advice advice_on(const DeviceResults& group);

// One for each back end.
Strings headings_of(const DeviceResults& group);
// The variants' notes. Each appears once, after all the recipes that it applies to.
Strings notes_of(const DeviceResults& group);
// How the model was measured, as titles and values.
Named<std::string> provenance_of(const SweepResults& sweep, const ModelResults& model);

// The time and the error of all the steps that have one name.
struct LayerSummary {
  std::string name, op;
  std::optional<double> ms, sqnr_db;
  bool is_jump = false;
};

std::vector<LayerSummary> layers_of(const VariantResult& row);

// The first of the task's class metrics, for one class.
struct ClassScore {
  std::string name;
  int64_t support = 0;
  double value = NAN;
};

// By the class's id.
std::map<int64_t, ClassScore> class_scores_of(const VariantResult& row);

// Null where the row's task has no classes.
const MetricDefinition* class_metric_of(const VariantResult& row);

}  // namespace edgewise
