// The main job: make each variant, and take its accuracy and its speed from one artifact.
#pragma once

#include "workflow/results/results.h"
#include "workflow/sweep/request.h"

namespace edgewise {

// Writes the results to their `file`. It is called before the first slow job, whenever they have grown, and
// at the end, with the output folder locked.
using SaveResults = std::function<Result<void>(const SweepResults& results, bool is_last)>;

// Fails on a mistake in the request before it writes anything, and later only where the results cannot be
// saved. Any other failure is in the rows that it concerns.
Result<SweepResults> run_sweep(const SweepRequest& request, const SaveResults& save);

}  // namespace edgewise
