#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// Finds the samples on which each scored variant differs from `baseline`, and makes thumbnails of the worst
// `max_shown` of each variant.
void record_changed_samples(ModelResults& model, const Evaluation& baseline, const DataLoader& loader,
                            int64_t max_shown);

}  // namespace edgewise
