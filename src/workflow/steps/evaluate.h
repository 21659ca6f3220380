// The evaluate step: scores artifacts on a dataset.
#pragma once

#include "evaluation/tasks/evaluate.h"

namespace edgewise {

struct EvaluateArgs {
  const DataLoader& loader;
  const TaskOptions& task;
  Progress progress = ignore_progress;

  // Names the journal on disk from which an interrupted evaluation resumes. Empty to keep none.
  std::string name;
  bool ignores_cache = false;  // do not resume

  // See InferenceOptions.
  int64_t concurrent_targets = 1;
  std::span<const SampleBatch> decoded;
  std::function<std::optional<ChunkPredictions>(size_t artifact, int64_t chunk)> cluster_predictions;
};

// The artifacts take the same inputs, so the samples are decoded and sent once for all of them.
std::vector<Result<Evaluation>> evaluate(const Target& target, std::span<const Artifact> artifacts,
                                         const EvaluateArgs& args);

inline Result<Evaluation> evaluate(const Target& target, const Artifact& artifact, const EvaluateArgs& args) {
  return std::move(evaluate(target, {&artifact, 1}, args)[0]);
}

// The first half of evaluate(), for the chunks in [first, end). Another machine can take the predictions as
// `cluster_predictions`.
Result<void> predict_chunks(
    const Target& target, std::span<const Artifact> artifacts, const EvaluateArgs& args, int64_t first,
    int64_t end, const std::function<void(size_t artifact, int64_t chunk, const ChunkPredictions&)>& take);

}  // namespace edgewise
