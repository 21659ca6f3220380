// The larger parts of the page.
#pragma once

#include "report/sweep/markup.h"
#include "workflow/results/results.h"

namespace edgewise {

// The primary metric against latency, with intervals, budgets and the Pareto front. Without scores it shows
// the SQNR, and without timings the size. It is empty where there is nothing to show.
Markup chart_of(const DeviceResults& group);

// The part of the page that unfolds for one variant: the samples that changed, the classes that lost most,
// and its layers. It is empty where none of those was measured.
Markup details_of(const DeviceResults& group, const VariantResult& row);

}  // namespace edgewise
