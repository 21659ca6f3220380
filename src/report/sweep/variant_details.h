#pragma once

#include <map>

#include "report/sweep/markup.h"
#include "workflow/results/results.h"

namespace edgewise {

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

// The part of the page that unfolds for one variant: the samples that changed, the classes that lost most,
// and its layers. It is empty where none of those was measured.
Markup details_of(const DeviceResults& group, const VariantResult& row);

}  // namespace edgewise
