#include "workflow/steps/evaluate.h"

namespace edgewise {

std::vector<Result<Evaluation>> evaluate(const Target& target, std::span<const Artifact> artifacts,
                                         const EvaluateArgs& args) {
  std::optional<Journal> journal;
  if (args.name.empty()) {
    journal.emplace();
  } else {
    journal.emplace(fmt::format("{} {} {} {} {} {}", args.name, target.device->base_name(),
                                target.backend->name, args.loader.dataset->name(0),
                                args.loader.dataset->size(), args.loader.input_spec.describe()));
  }
  if (args.ignores_cache) journal->forget_earlier();

  std::vector<Result<Evaluation>> evaluations =
      evaluate_variants(target, artifacts, args.task,
                        {args.loader, *journal, args.progress, args.concurrent_targets, args.decoded,
                         args.cluster_predictions});
  const auto lost_device = [](const Result<Evaluation>& one) {
    return !one.ok() && one.error().kind() == ErrorKind::kDevice;
  };
  if (std::ranges::none_of(evaluations, lost_device)) journal->discard();
  return evaluations;
}

Result<void> predict_chunks(
    const Target& target, std::span<const Artifact> artifacts, const EvaluateArgs& args, int64_t first,
    int64_t end, const std::function<void(size_t artifact, int64_t chunk, const ChunkPredictions&)>& take) {
  std::vector<std::unique_ptr<Task>> tasks;
  std::vector<InferenceJob> jobs;
  for (const Artifact& artifact : artifacts) {
    tasks.push_back(EW_TRY(Task::of(artifact.outputs, args.loader, args.task)));
    jobs.push_back(tasks.back()->inference_job(artifact));
  }
  Journal journal;
  InferenceOptions options{args.loader, journal};
  options.cluster_predictions = [&](size_t /*artifact*/, int64_t chunk) {
    return chunk >= first && chunk < end ? std::nullopt : std::optional(ChunkPredictions{});
  };
  const InferenceResults results = run_inference(target, jobs, options);

  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!results.variants[i].ok()) return results.variants[i].error();
    for (int64_t chunk = first; chunk < end; ++chunk) {
      ChunkPredictions predictions{EW_TRY(journal.read(results.variants[i]->parts[chunk])), results.skipped};
      std::erase_if(predictions.skipped,
                    [&](const SkippedSample& s) { return s.index / Chunks{args.loader}.length() != chunk; });
      take(i, chunk, predictions);
    }
  }
  return {};
}

}  // namespace edgewise
