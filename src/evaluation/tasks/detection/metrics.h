// COCO's mAP and average recall, by the rules of pycocotools.
#pragma once

#include "evaluation/data/coco.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

// Fills the metrics and the classes. All boxes are in pixels. An image that could not be read must have no
// objects.
Evaluation score_detector(const GroundTruth& ground_truth, std::span<const Detection> detections);

}  // namespace edgewise
