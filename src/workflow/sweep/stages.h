// The work of a model's jobs, in the order that it is done. A job's failure goes into the list and the rest
// go on; these fail only where the results cannot be saved.
#pragma once

#include "workflow/sweep/model_plan.h"

namespace edgewise {

// Convert, calibrate, quantize and compile. Each reads the file that the one before wrote, so what is
// measured is what the user will ship.
Result<void> make_variants(ModelPlan& plan);

// On a cluster's node: the calibration, and then one making if any is named.
void make_for_cluster(ModelPlan& plan, std::optional<int64_t> making);

// Send, validate and evaluate, on all devices at once.
Result<void> check_variants(ModelPlan& plan);

// Benchmark, with nothing else under way.
Result<void> time_variants(ModelPlan& plan);

}  // namespace edgewise
