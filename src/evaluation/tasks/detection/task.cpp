#include "evaluation/tasks/task.h"

#include "base/text.h"
#include "evaluation/data/readers/unmatched.h"
#include "evaluation/tasks/detection/categories.h"
#include "evaluation/tasks/detection/coco_results.h"
#include "evaluation/tasks/detection/decoder.h"
#include "evaluation/tasks/detection/metrics.h"
#include "evaluation/tasks/detection/predictions.h"
#include "host/json.h"

namespace edgewise {
namespace {

constexpr std::string_view kDetection = "detection";

// In a chunk, the image's boxes follow this header, in the units that the model gave them.
struct ImageHeader {
  int64_t sample;
  ImageTransform transform;
  int64_t boxes;
};

Result<void> for_each_image(const Predictions& predictions,
                            const std::function<void(const ImageHeader&, std::vector<Proposal>)>& visit) {
  return predictions.for_each_chunk([&](std::span<const std::byte> chunk) {
    for (ImageHeader image{}; !chunk.empty();) {
      take_values(chunk, std::span(&image, 1));
      std::vector<Proposal> boxes(image.boxes);
      take_values(chunk, std::span(boxes));
      visit(image, std::move(boxes));
    }
  });
}

class DetectorTask final : public Task {
 public:
  DetectorTask(const Dataset& dataset, Decoder decoder, ModelClasses model)
      : dataset_(dataset), decoder_(std::move(decoder)), model_(std::move(model)) {}

  std::string describe() const override { return "Decoder " + decoder_.describe(); }
  RawJson decoder_json() const override { return raw_json(fields_to_write(decoder_)); }

  InferenceJob inference_job(const Artifact& artifact) const override {
    const auto postprocess = [this](const SampleBatch& samples, const runner::Outputs& outputs) {
      return decode_chunk(samples, outputs);
    };
    return {artifact, {.top_k = decoder_.heads.top_k}, postprocess, decoder_.describe()};
  }

  Result<Evaluation> score(const Predictions& predictions, const ClassMapping& mapping) const override {
    const MappedCategories mapped = EW_TRY(MappedCategories::of(dataset_.ground_truth, model_, mapping));
    BoxUnits units;
    if (decoder_.heads.may_give_fractions)
      EW_TRY(for_each_image(predictions, [&](const ImageHeader& /*image*/,
                                             const std::vector<Proposal>& boxes) { units.add(boxes); }));
    // Without categories, a class stands for itself.
    const bool has_categories = !dataset_.ground_truth.category_ids.empty();
    GroundTruth ground_truth{.images = std::vector<AnnotatedImage>(dataset_.size()),
                             .names = dataset_.ground_truth.names,
                             .category_ids = dataset_.ground_truth.category_ids};
    const auto decoded = std::make_shared<BoxPredictions>();
    std::vector<Detection>& detections = decoded->detections;
    int64_t samples = 0;
    EW_TRY(for_each_image(predictions, [&](const ImageHeader& image, const std::vector<Proposal>& boxes) {
      ++samples;
      if (dataset_.labelled()) ground_truth.images[image.sample].objects = objects_in(image);
      for (const Proposal& found : boxes) {
        const Box box = decoder_.to_image(found, image.transform, units.are_fractions());
        const int32_t category = has_categories ? mapped.category_of(found.class_index) : found.class_index;
        if (category != MappedCategories::kNone)
          detections.push_back({static_cast<int32_t>(image.sample), category, box, found.score});
        while (category >= std::ssize(ground_truth.category_ids))
          ground_truth.category_ids.push_back(std::ssize(ground_truth.category_ids));
      }
    }));
    decoded->category_ids = ground_truth.category_ids;
    for (int64_t i = 0; i < dataset_.size(); ++i) decoded->image_ids.push_back(image_id_json(i));
    Evaluation evaluation =
        dataset_.labelled() ? score_on_labels(mapped, ground_truth, detections) : Evaluation{};
    evaluation.samples = samples;
    if (has_categories) evaluation.mapping = mapped.mapping;
    if (!evaluation.mapping.class_ids.empty() && evaluation.mapping != ClassMapping{0, {}, "rank"})
      evaluation.notes.push_back(
          fmt::format("Categories were matched by {}", fmt::join(evaluation.mapping.flags(), " ")));
    evaluation.task = kDetection;
    evaluation.predictions = decoded;
    return evaluation;
  }

  // A tie goes to the earlier mapping, so COCO's rules come last.
  std::vector<ClassMapping> other_mappings(const Evaluation& evaluation) const override {
    std::vector<ClassMapping> others;
    for (const std::string_view rule : class_id_rules(model_)) {
      for (const int64_t offset : {0, 1, -1}) others.push_back({offset, {}, std::string(rule)});
    }
    if (!model_.names.empty()) others.emplace_back();
    // Some tools number the classes in the order of their names.
    if (std::vector<std::string> names = dataset_.ground_truth.names;
        !std::ranges::is_sorted(names) && (model_.count == 0 || model_.count == std::ssize(names))) {
      std::ranges::sort(names);
      others.push_back({.class_order = std::move(names)});
    }
    // A rule that loses categories is right for the others only by accident.
    const int64_t used = std::ranges::count(categories_with_objects(dataset_.ground_truth), true),
                  may_lose = model_.count > 0 ? std::max<int64_t>(used - model_.count, 0) : 0;
    std::erase_if(others, [&](const ClassMapping& mapping) {
      const Result<MappedCategories> mapped = MappedCategories::of(dataset_.ground_truth, model_, mapping);
      return !mapped.ok() || mapped->mapping == evaluation.mapping ||
             (mapped->mapping.class_order.empty() &&
              std::ranges::count(unmapped(*mapped, dataset_.ground_truth), true) > may_lose);
    });
    return others;
  }

 private:
  std::string image_id_json(int64_t sample) const {
    const std::vector<AnnotatedImage>& images = dataset_.ground_truth.images;
    const ImageId id = images.empty() ? image_id_of(dataset_.name(sample)) : images[sample].id;
    return std::holds_alternative<int64_t>(id) ? std::to_string(std::get<int64_t>(id))
                                               : json_string(std::get<std::string>(id));
  }

  Evaluation score_on_labels(const MappedCategories& mapped, GroundTruth& ground_truth,
                             std::span<const Detection> detections) const {
    constexpr double kNearZero = 0.02;
    std::vector<std::string> warnings = mapped.warnings;
    account_for_unmapped(mapped, ground_truth, warnings);
    Evaluation evaluation = score_detector(ground_truth, detections);
    evaluation.is_at_chance = evaluation.is_near_chance = evaluation.primary().value < kNearZero;
    if (evaluation.is_near_chance) warnings.emplace_back("mAP is near zero");
    if (std::isnan(evaluation.primary().value))
      warnings.emplace_back("the images hold no objects, so mAP has no meaning");
    evaluation.warnings = std::move(warnings);
    return evaluation;
  }

  static std::vector<bool> categories_with_objects(const GroundTruth& ground_truth) {
    std::vector<bool> is_used(ground_truth.category_ids.size());
    for (const AnnotatedImage& image : ground_truth.images) {
      for (const Object& object : image.objects) is_used[object.category] = true;
    }
    return is_used;
  }

  // For each category, whether it has objects and the model has no class for it.
  std::vector<bool> unmapped(const MappedCategories& mapped, const GroundTruth& ground_truth) const {
    std::vector<bool> is_unmapped = categories_with_objects(ground_truth);
    for (int32_t index = 0; index < std::ssize(mapped.categories); ++index) {
      if (mapped.categories[index] != MappedCategories::kNone && (model_.count == 0 || index < model_.count))
        is_unmapped[mapped.categories[index]] = false;
    }
    return is_unmapped;
  }

  // Where the model's classes are named, it is not meant to find the other categories, whose APs of 0
  // would dilute every loss. Where the classes are only numbered, the mapping may be at fault.
  void account_for_unmapped(const MappedCategories& mapped, GroundTruth& ground_truth,
                            std::vector<std::string>& warnings) const {
    const std::vector<bool> is_unmapped = unmapped(mapped, ground_truth);
    NameCounter tally;
    for (size_t i = 0; i < is_unmapped.size(); ++i) {
      if (is_unmapped[i])
        tally.add(i < ground_truth.names.size() ? ground_truth.names[i]
                                                : std::to_string(ground_truth.category_ids[i]));
    }
    if (mapped.mapping.class_order.empty()) {
      tally.warn(warnings, "category has no class in the model, and its objects count as missed",
                 "categories have no class in the model, and their objects count as missed");
      return;
    }
    tally.warn(warnings, "category has no class in the model, and is not scored",
               "categories have no class in the model, and are not scored");
    for (AnnotatedImage& image : ground_truth.images)
      std::erase_if(image.objects, [&](const Object& object) { return is_unmapped[object.category]; });
  }

  Bytes decode_chunk(const SampleBatch& samples, const runner::Outputs& outputs) const {
    std::vector<Tensor> widened;
    for (const Tensor& output : outputs.tensors) widened.push_back(output.converted(DType::kFloat32));
    Bytes chunk;
    for (int64_t i = 0; i < samples.size(); ++i) {
      ImageOutputs raw;
      if (decoder_.heads.top_k) raw.candidates = outputs.candidates[i];
      for (const Tensor& output : widened) {
        const int64_t share = output.shape()[1] / decoder_.input.batch;
        raw.outputs.push_back(output.values<float>().subspan(i * share, share));
      }
      // A tensor is an image that fills the input.
      const ImageTransform transform = dataset_.holds_images()
                                           ? samples.transforms[i]
                                           : ImageTransform{decoder_.input.width, decoder_.input.height};
      const std::vector<Proposal> boxes = decoder_.select(raw, transform);
      const ImageHeader image{samples.indices[i], transform, std::ssize(boxes)};
      append_values(chunk, std::span(&image, 1));
      append_values(chunk, std::span(boxes));
    }
    return chunk;
  }

  std::vector<Object> objects_in(const ImageHeader& image) const {
    std::vector<Object> objects = dataset_.ground_truth.images[image.sample].objects;
    if (!dataset_.ground_truth.is_yolo) return objects;
    for (Object& object : objects) {
      Box& box = object.box;
      const int64_t width = image.transform.width, height = image.transform.height;
      box = {box.x * width, box.y * height, box.width * width, box.height * height};
      object.area = box.width * box.height;
    }
    return objects;
  }

  const Dataset& dataset_;
  Decoder decoder_;
  ModelClasses model_;
};

Result<void> check_has_decoder(const TaskOptions& options) {
  if (!options.decoder.name.empty()) return {};
  return invalid("a detector's outputs need a --decoder")
      .hint("choose the model's own from {}; in a sweep, --task none judges by validation alone",
            join(decoder_names()));
}

Result<std::unique_ptr<Task>> bind_detector(const std::vector<Port>& outputs, const DataLoader& loader,
                                            const TaskOptions& options) {
  const Dataset& dataset = *loader.dataset;
  if (dataset.labelled() && !dataset.holds_images())
    return invalid("boxes can be scored only on images, whose sizes are known");

  Decoder decoder =
      EW_TRY(Decoder::bind(options.decoder, EW_TRY(ImageInput::of(loader.input_spec.inputs[0])), outputs));
  const ModelClasses model = ModelClasses::of(decoder.heads.classes, loader.input_spec.class_names);
  EW_TRY(MappedCategories::of(dataset.ground_truth, model, options.mapping));
  return std::unique_ptr<Task>(std::make_unique<DetectorTask>(dataset, std::move(decoder), model));
}

void add_detection_options(OptionTable& table, TaskOptions& options) {
  DecoderOptions& decoder = options.decoder;
  table.group("Detection (the decoder sets defaults for these and for the preprocessing)");
  table.text({"decoder", "NAME", "Detectors: " + join(decoder_names())}, decoder.name)
      .with_choices(decoder_names())
      .or_other();
  table.number({"score-threshold", "S", "Keep boxes that score above S"}, decoder.score_threshold, 0, 1);
  table.number({"nms-iou", "IOU", "The IoU threshold of non-maximum suppression; 1 turns it off"},
               decoder.nms_iou, 0, 1);
  table.integer({"max-detections", "N", "Keep the best N boxes in each image"}, decoder.max_detections, 1,
                100'000);
  table.text({"class-ids", "RULE", "The model's classes: " + join(kClassIdRules)}, options.mapping.class_ids)
      .with_choices(kClassIdRules);
  table.text({"box-format", "FORMAT", "For `boxes`: xyxy (default), yxyx, xywh or cxcywh"},
             decoder.box_format);
  table.toggle("box-fractions", "For `boxes`: coordinates are fractions of the input, not pixels",
               decoder.box_fractions);
}

}  // namespace

TaskDefinition detection_task() {
  const auto accuracy = MetricDefinition::accuracy;
  return {.name = kDetection,
          .labels = GroundTruth::Kind::kBoxes,
          .labels_noun = "boxes",
          .metrics = {accuracy("ap", "mAP"), accuracy("ap50", "mAP50"), accuracy("ap75", "mAP75"),
                      accuracy("ap_small", "mAP, small"), accuracy("ap_medium", "mAP, medium"),
                      accuracy("ap_large", "mAP, large"), accuracy("ar1", "AR1"), accuracy("ar10", "AR10"),
                      accuracy("ar100", "AR100"), accuracy("ar_small", "AR, small"),
                      accuracy("ar_medium", "AR, medium"), accuracy("ar_large", "AR, large")},
          .class_metrics = {accuracy("ap", "AP"), accuracy("ap50", "AP50"), accuracy("ap75", "AP75"),
                            accuracy("ar100", "AR100")},
          .undefined_agreement =
              "The float model finds no confident box, so there is nothing to agree with; check --preprocess "
              "and --decoder",
          .low_score_suspects = "--decoder, --preprocess and the categories",
          .add_options = add_detection_options,
          .task_specific_flag = [](const TaskOptions& options) -> std::string_view {
            return options.decoder == DecoderOptions{} ? "" : "decoder";
          },
          .can_be_inferred =
              [](const ScoringOptions& /*options*/, const ModelPorts& /*model*/, const DataLoader& loader) {
                return loader.dataset->ground_truth.kind == GroundTruth::Kind::kBoxes;
              },
          .check_options = check_has_decoder,
          .default_preprocessing =
              [](const TaskOptions& options) { return decoder_preprocessing(options.decoder.name); },
          .bind = bind_detector,
          .empty_predictions = make_predictions<BoxPredictions>,
          .calls_python =
              [](const TaskOptions& options) { return options.decoder.name.starts_with(kPythonDecoder); },
          .score_predictions_file = evaluate_detections,
          .predictions_file_text = as_coco_results};
}

}  // namespace edgewise
