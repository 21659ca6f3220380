#pragma once

#include "report/sweep/markup.h"
#include "workflow/results/results.h"

namespace edgewise {

// The primary metric against latency, with intervals, budgets and the Pareto front. Without scores it shows
// the SQNR, and without timings the size. It is empty where there is nothing to show.
Markup chart_of(const DeviceResults& group);

}  // namespace edgewise
