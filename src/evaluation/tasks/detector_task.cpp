#include <algorithm>
#include <numeric>

#include "evaluation/data/readers/unmatched.h"
#include "evaluation/metrics/detection.h"
#include "evaluation/tasks/task.h"

namespace edgewise {
namespace {

// In a digest, its boxes follow it, in the units that the model gave them.
struct SeenImage {
  int64_t sample;
  Framing framing;
  int64_t boxes;
};

Result<void> for_each_image(const Predictions& fed,
                            const std::function<void(const SeenImage&, std::vector<Proposal>)>& visit) {
  return fed.for_each_digest([&](std::span<const std::byte> digest) {
    for (SeenImage image{}; !digest.empty();) {
      take_from_digest(digest, std::span(&image, 1));
      std::vector<Proposal> boxes(image.boxes);
      take_from_digest(digest, std::span(boxes));
      visit(image, std::move(boxes));
    }
  });
}

class DetectorTask final : public Task {
 public:
  DetectorTask(const Dataset& dataset, Decoder decoder, ModelClasses model)
      : dataset_(dataset), decoder_(std::move(decoder)), model_(std::move(model)) {}

  const Decoder* decoder() const override { return &decoder_; }

  InferenceJob inference_job(const Artifact& artifact) const override {
    const auto digest = [this](const SampleBatch& samples, const runner::Outputs& outputs) {
      return digest_of(samples, outputs);
    };
    return {artifact, {.top_k = decoder_.heads.top_k}, digest, decoder_.describe()};
  }

  Result<Evaluation> score(const Predictions& fed, const ClassMapping& mapping) const override {
    const MappedCategories mapped = EW_TRY(MappedCategories::of(dataset_.truth, model_, mapping));
    BoxUnits units;
    if (decoder_.heads.may_give_fractions)
      EW_TRY(for_each_image(
          fed, [&](const SeenImage& /*image*/, const std::vector<Proposal>& boxes) { units.add(boxes); }));
    // Without categories, a class stands for itself.
    const bool has_categories = !dataset_.truth.category_ids.empty();
    GroundTruth truth{.images = std::vector<AnnotatedImage>(dataset_.size()),
                      .names = dataset_.truth.names,
                      .category_ids = dataset_.truth.category_ids};
    Evaluation evaluation{.mapping = has_categories ? mapped.mapping : ClassMapping{},
                          .boxes = DetectorOutput{}};
    std::vector<Detection>& detections = evaluation.boxes->detections;
    EW_TRY(for_each_image(fed, [&](const SeenImage& image, std::vector<Proposal> boxes) {
      ++evaluation.samples;
      if (dataset_.labelled()) truth.images[image.sample].objects = objects_in(image);
      for (const Sighting& seen : decoder_.to_image(std::move(boxes), image.framing, units.are_fractions())) {
        const int32_t category = has_categories ? mapped.category_of(seen.class_index) : seen.class_index;
        if (category != MappedCategories::kNone)
          detections.push_back({static_cast<int32_t>(image.sample), category, seen.box, seen.score});
        while (category >= std::ssize(truth.category_ids))
          truth.category_ids.push_back(std::ssize(truth.category_ids));
      }
    }));
    evaluation.boxes->category_ids = truth.category_ids;
    for (int64_t i = 0; i < dataset_.size(); ++i)
      evaluation.boxes->image_ids.push_back(dataset_.truth.images.empty() ? image_id_of(dataset_.name(i))
                                                                          : dataset_.truth.images[i].id);
    if (!dataset_.labelled()) return evaluation;

    constexpr double kNearZero = 0.02;
    evaluation.warnings = mapped.warnings;
    account_for_unmapped(mapped, truth, evaluation.warnings);
    evaluation.card = score_detector(truth, detections);
    evaluation.is_near_chance = evaluation.headline().value < kNearZero;
    if (evaluation.is_near_chance)
      evaluation.warnings.emplace_back("AP is near zero; check --decoder, --preprocess and the categories");
    if (std::isnan(evaluation.headline().value))
      evaluation.warnings.emplace_back("the images hold no objects, so AP has no meaning");
    return evaluation;
  }

  // Ties go to the earlier, so COCO's rules come last.
  std::vector<ClassMapping> other_mappings(const Evaluation& evaluation) const override {
    std::vector<ClassMapping> others;
    for (const std::string_view rule : model_.class_id_rules()) {
      for (const int64_t offset : {0, 1, -1}) others.push_back({offset, {}, std::string(rule)});
    }
    if (!model_.names.empty()) others.emplace_back();
    // Some tools number the classes in the order of their names.
    if (std::vector<std::string> names = dataset_.truth.names;
        !std::ranges::is_sorted(names) && (model_.count == 0 || model_.count == std::ssize(names))) {
      std::ranges::sort(names);
      others.push_back({.class_order = std::move(names)});
    }
    // A rule that loses categories is right for the others only by accident.
    const int64_t used = std::ranges::count(categories_with_objects(dataset_.truth), true),
                  may_lose = model_.count > 0 ? std::max<int64_t>(used - model_.count, 0) : 0;
    std::erase_if(others, [&](const ClassMapping& mapping) {
      const Result<MappedCategories> mapped = MappedCategories::of(dataset_.truth, model_, mapping);
      return !mapped.ok() || mapped->mapping == evaluation.mapping ||
             (mapped->mapping.class_order.empty() &&
              std::ranges::count(unmapped(*mapped, dataset_.truth), true) > may_lose);
    });
    return others;
  }

 private:
  static std::vector<bool> categories_with_objects(const GroundTruth& truth) {
    std::vector<bool> is_used(truth.category_ids.size());
    for (const AnnotatedImage& image : truth.images) {
      for (const Object& object : image.objects) is_used[object.category] = true;
    }
    return is_used;
  }

  // For each category, whether it has objects and the model has no class for it.
  std::vector<bool> unmapped(const MappedCategories& mapped, const GroundTruth& truth) const {
    std::vector<bool> is_unmapped = categories_with_objects(truth);
    for (int32_t index = 0; index < std::ssize(mapped.categories); ++index) {
      if (mapped.categories[index] != MappedCategories::kNone && (model_.count == 0 || index < model_.count))
        is_unmapped[mapped.categories[index]] = false;
    }
    return is_unmapped;
  }

  // Where the model's classes are named, the other categories are not its job, and their APs of 0 would
  // dilute every loss. Where they are only numbered, the rule may be at fault.
  void account_for_unmapped(const MappedCategories& mapped, GroundTruth& truth,
                            std::vector<std::string>& warnings) const {
    const std::vector<bool> is_unmapped = unmapped(mapped, truth);
    Tally tally;
    for (size_t i = 0; i < is_unmapped.size(); ++i) {
      if (is_unmapped[i])
        tally.add(i < truth.names.size() ? truth.names[i] : std::to_string(truth.category_ids[i]));
    }
    if (mapped.mapping.class_order.empty()) {
      tally.warn(warnings, "category has no class in the model, and its objects count as missed",
                 "categories have no class in the model, and their objects count as missed");
      return;
    }
    tally.warn(warnings, "category has no class in the model, and is not scored",
               "categories have no class in the model, and are not scored");
    for (AnnotatedImage& image : truth.images)
      std::erase_if(image.objects, [&](const Object& object) { return is_unmapped[object.category]; });
  }

  Bytes digest_of(const SampleBatch& samples, const runner::Outputs& outputs) const {
    std::vector<Tensor> widened;
    for (const Tensor& output : outputs.tensors) widened.push_back(output.converted(DType::kFloat32));
    Bytes digest;
    for (int64_t i = 0; i < samples.size(); ++i) {
      Findings findings;
      if (decoder_.heads.top_k) findings.candidates = outputs.candidates[i];
      for (const Tensor& output : widened) {
        const int64_t share = output.shape()[1] / decoder_.input.batch;
        findings.outputs.push_back(output.values<float>().subspan(i * share, share));
      }
      // A tensor is an image that fills the input.
      const Framing framing = dataset_.holds_images() ? samples.framings[i]
                                                      : Framing{decoder_.input.width, decoder_.input.height};
      const std::vector<Proposal> boxes = decoder_.select(findings, framing);
      const SeenImage image{samples.indices[i], framing, std::ssize(boxes)};
      append_to_digest(digest, std::span(&image, 1));
      append_to_digest(digest, std::span(boxes));
    }
    return digest;
  }

  std::vector<Object> objects_in(const SeenImage& image) const {
    std::vector<Object> objects = dataset_.truth.images[image.sample].objects;
    if (!dataset_.truth.is_yolo) return objects;
    for (Object& object : objects) {
      Box& box = object.box;
      const int64_t width = image.framing.width, height = image.framing.height;
      box = {box.x * width, box.y * height, box.width * width, box.height * height};
      object.area = box.width * box.height;
    }
    return objects;
  }

  const Dataset& dataset_;
  Decoder decoder_;
  ModelClasses model_;
};

}  // namespace

Result<std::unique_ptr<Task>> detector_task(const std::vector<Port>& outputs, const DataLoader& loader,
                                            const TaskOptions& options) {
  const Dataset& dataset = *loader.dataset;
  if (dataset.truth.kind == GroundTruth::Kind::kClasses)
    return invalid("--decoder needs boxes to score against, and the data's labels are classes")
        .hint("give COCO or YOLO labels, or --no-labels");
  if (dataset.labelled() && !dataset.holds_images())
    return invalid("boxes can be scored only on pictures, whose sizes are known");
  if (!options.scores.empty()) return invalid("--scores is for classifiers").hint("leave it out");
  Decoder decoder =
      EW_TRY(Decoder::bind(options.decoder, EW_TRY(ImageInput::of(loader.input_spec.inputs[0])), outputs));
  const ModelClasses model = ModelClasses::of(decoder.heads.classes, loader.input_spec.class_names);
  EW_TRY(MappedCategories::of(dataset.truth, model, options.mapping));
  return std::unique_ptr<Task>(std::make_unique<DetectorTask>(dataset, std::move(decoder), model));
}

}  // namespace edgewise
