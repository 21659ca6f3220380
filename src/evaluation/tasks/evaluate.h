#pragma once

#include "evaluation/tasks/task.h"

namespace edgewise {

// Scores variants that take the same inputs. `task` is a TestSet's. The samples are streamed and the outputs
// wait on the disk, so memory grows only by each sample's decoded prediction.
std::vector<Result<Evaluation>> evaluate_variants(const Target& target, std::span<const Artifact> variants,
                                                  const TaskOptions& task, const InferenceOptions& options);

}  // namespace edgewise
