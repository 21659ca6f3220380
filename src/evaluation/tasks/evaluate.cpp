#include "evaluation/tasks/evaluate.h"

namespace edgewise {
namespace {

Result<Evaluation> evaluation_of(const Task& task, const Predictions& predictions,
                                 const ClassMapping& mapping, const Dataset& dataset,
                                 const std::vector<SkippedSample>& skipped) {
  Evaluation evaluation = EW_TRY(task.score(predictions, mapping));
  std::ranges::copy(dataset.warnings, std::back_inserter(evaluation.warnings));
  std::vector<Hash> hashes;
  EW_TRY(predictions.for_each_chunk([&](const Bytes& chunk) { hashes.push_back(Hash::of(chunk)); }));
  evaluation.scores_hash = Hash::of(std::as_bytes(std::span(hashes))).name();
  evaluation.skipped = skipped;
  evaluation.resumed = predictions.resumed;
  return evaluation;
}

}  // namespace

std::vector<Result<Evaluation>> evaluate_variants(const Target& target, std::span<const Artifact> variants,
                                                  const TaskOptions& task, const InferenceOptions& options) {
  std::vector<std::unique_ptr<Task>> bound_tasks;
  std::vector<InferenceJob> jobs;
  for (const Artifact& variant : variants) {
    Result<std::unique_ptr<Task>> bound = Task::of(variant.outputs, options.loader, task);
    if (!bound.ok()) return {variants.size(), bound.error()};
    jobs.push_back(bound_tasks.emplace_back(bound.take())->inference_job(variant));
  }
  const InferenceResults results = run_inference(target, jobs, options);
  std::vector<Result<Evaluation>> evaluations;
  for (size_t i = 0; i < variants.size(); ++i) {
    const Result<Predictions>& predictions = results.variants[i];
    evaluations.push_back(predictions.ok() ? evaluation_of(*bound_tasks[i], *predictions, task.mapping,
                                                           *options.loader.dataset, results.skipped)
                                           : predictions.error());
  }
  return evaluations;
}

}  // namespace edgewise
