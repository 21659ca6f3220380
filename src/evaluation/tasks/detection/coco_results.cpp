#include "evaluation/tasks/detection/coco_results.h"

#include "evaluation/tasks/detection/metrics.h"
#include "evaluation/tasks/detection/predictions.h"

namespace edgewise {

Result<Evaluation> evaluate_detections(const Path& results, const DataSource& data) {
  // A file of annotations needs no images beside it.
  const bool is_alone = !is_folder(data.path) && extension_of(data.path) != ".yaml" && data.labels.empty();
  GroundTruth ground_truth;
  if (is_alone) {
    ground_truth = EW_TRY(read_coco_annotations(data.path)).ground_truth;
  } else {
    ground_truth = EW_TRY(open_dataset(data))->ground_truth;
  }
  if (ground_truth.kind != GroundTruth::Kind::kBoxes || ground_truth.is_yolo)
    return invalid("{}: --detections are scored against COCO annotations, and it has none",
                   data.path.string());
  const CocoResults found = EW_TRY(read_coco_results(results, ground_truth));
  Evaluation evaluation = score_detector(ground_truth, found.detections);
  evaluation.samples = std::ssize(ground_truth.images);
  if (found.of_unknown_categories > 0) {
    evaluation.warnings.push_back(
        fmt::format("{} detections are of categories that the annotations lack, and were left out; "
                    "they may hold a model's class indices in place of category ids",
                    found.of_unknown_categories));
  }
  return evaluation;
}

// There may be millions of detections, so no JSON tree is built. Each number reads back exactly.
std::string as_coco_results(const Evaluation& evaluation) {
  const auto& boxes = static_cast<const BoxPredictions&>(*evaluation.predictions);
  std::string text = "[";
  for (const Detection& found : boxes.detections) {
    text += fmt::format(R"({}{{"image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}}})",
                        text.size() > 1 ? ",\n" : "\n", boxes.image_ids[found.image],
                        boxes.category_ids[found.category], found.box.x, found.box.y, found.box.width,
                        found.box.height, found.score);
  }
  return text + "\n]\n";
}

}  // namespace edgewise
