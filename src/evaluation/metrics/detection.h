// COCO's measure of boxes, to the last rule of its own evaluator.
#pragma once

#include <span>

#include "evaluation/data/coco.h"
#include "evaluation/metrics/metric.h"

namespace edgewise {

// The boxes of both are in pixels. An image that could not be read must be left empty.
MetricSet score_detector(const GroundTruth& truth, std::span<const Detection> detections);

// The AP of `detections`, with the reference's confident ones taken for the truth.
Metric agreement_of(std::span<const Detection> detections, std::span<const Detection> reference,
                    int64_t images);

}  // namespace edgewise
