#pragma once

#include "evaluation/tasks/task.h"

namespace edgewise {

// Scores variants that take the same inputs. The samples are streamed and the scores wait on the disk, so
// memory grows by a few bytes for each sample, and by a detector's boxes.
std::vector<Result<Evaluation>> evaluate_variants(const Target& target, std::span<const Artifact> variants,
                                                  const TaskOptions& task, const InferenceOptions& options);

// Scores a file of COCO results.
Result<Evaluation> evaluate_detections(const Path& results, const DataSource& data);

}  // namespace edgewise
