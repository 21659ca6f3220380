// COCO's results format, for `eval --detections` and `eval --save-detections`.
#pragma once

#include "evaluation/data/dataset.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

Result<Evaluation> evaluate_detections(const Path& results, const DataSource& data);

// The evaluation must be a detector's.
std::string as_coco_results(const Evaluation& evaluation);

}  // namespace edgewise
