#include "evaluation/tasks/evaluate.h"

#include "base/text.h"
#include "evaluation/metrics/detection.h"

namespace edgewise {
namespace {

Result<Evaluation> evaluation_of(const Task& task, const Predictions& fed, const ClassMapping& mapping,
                                 const Dataset& dataset, const std::vector<SkippedSample>& skipped) {
  Evaluation evaluation = EW_TRY(task.score(fed, mapping));
  std::ranges::copy(dataset.warnings, std::back_inserter(evaluation.warnings));
  std::vector<Hash> hashes;
  EW_TRY(fed.for_each_digest([&](const Bytes& digest) { hashes.push_back(Hash::of(digest)); }));
  evaluation.scores_hash = Hash::of(std::as_bytes(std::span(hashes)));
  evaluation.skipped = skipped;
  evaluation.resumed = fed.resumed;
  return evaluation;
}

}  // namespace

Result<std::unique_ptr<Task>> Task::of(const std::vector<Port>& outputs, const DataLoader& loader,
                                       const TaskOptions& options) {
  if (!options.decoder.name.empty()) return detector_task(outputs, loader, options);
  if (options.decoder != DecoderOptions{} || loader.dataset->truth.kind == GroundTruth::Kind::kBoxes)
    return invalid("boxes need a --decoder")
        .hint("choose the model's own from {}; in a sweep, --task none goes by its outputs alone",
              join(decoder_names()));
  return classifier_task(outputs, loader, options);
}

std::vector<Result<Evaluation>> evaluate_variants(const Target& target, std::span<const Artifact> variants,
                                                  const TaskOptions& task, const InferenceOptions& options) {
  std::vector<std::unique_ptr<Task>> tasks;
  std::vector<InferenceJob> fed_variants;
  for (const Artifact& variant : variants) {
    Result<std::unique_ptr<Task>> made = Task::of(variant.outputs, options.loader, task);
    if (!made.ok()) return {variants.size(), made.error()};
    fed_variants.push_back(tasks.emplace_back(made.take())->inference_job(variant));
  }
  const InferenceResults fed = run_inference(target, fed_variants, options);
  std::vector<Result<Evaluation>> evaluations;
  for (size_t i = 0; i < variants.size(); ++i) {
    const Result<Predictions>& variant = fed.variants[i];
    evaluations.push_back(
        variant.ok() ? evaluation_of(*tasks[i], *variant, task.mapping, *options.loader.dataset, fed.skipped)
                     : variant.error());
  }
  return evaluations;
}

Result<Evaluation> evaluate_detections(const Path& results, const DataSource& data) {
  // A file of annotations needs no images beside it.
  const bool is_alone = !is_folder(data.path) && extension_of(data.path) != ".yaml" && data.labels.empty();
  GroundTruth truth;
  if (is_alone) {
    truth = EW_TRY(read_coco_annotations(data.path)).truth;
  } else {
    truth = EW_TRY(open_dataset(data))->truth;
  }
  if (truth.kind != GroundTruth::Kind::kBoxes || truth.is_yolo)
    return invalid("{}: --detections are scored against COCO annotations, and it has none",
                   data.path.string());
  const CocoResults found = EW_TRY(read_coco_results(results, truth));
  Evaluation evaluation{.samples = std::ssize(truth.images), .card = score_detector(truth, found.detections)};
  if (found.of_unknown_categories > 0) {
    evaluation.warnings.push_back(
        fmt::format("{} detections are of categories that the annotations lack, and were left out; "
                    "they may hold a model's class indices in place of category ids",
                    found.of_unknown_categories));
  }
  return evaluation;
}

}  // namespace edgewise
