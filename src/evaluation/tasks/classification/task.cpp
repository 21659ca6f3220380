#include "evaluation/tasks/task.h"

#include <map>
#include <numeric>
#include <set>

#include "base/text.h"
#include "evaluation/data/readers/classes.h"
#include "evaluation/metrics/channel_errors.h"
#include "evaluation/tasks/classification/labels.h"
#include "evaluation/tasks/classification/metrics.h"

namespace edgewise {
namespace {

constexpr std::string_view kClassification = "classification";

struct ClassPredictions final : DecodedPredictions {
  std::vector<int32_t> classes;  // for each sample: see predicted_class()
  MappedLabels ground_truth;     // empty without labels

  // The share of samples with the same predicted class.
  Metric agreement_with(const DecodedPredictions& reference) const override {
    const std::vector<int32_t>& expected = static_cast<const ClassPredictions&>(reference).classes;
    std::string hits(classes.size(), Metric::kSkipped);
    for (size_t i = 0; i < classes.size(); ++i) {
      if (classes[i] == kUnscored || expected[i] == kUnscored) continue;
      hits[i] = classes[i] == expected[i] && classes[i] != kNanScores ? Metric::kHit : Metric::kMiss;
    }
    return Metric::of_hits(agreement_metric(), std::move(hits));
  }

  std::vector<ChangedSample> changes_from(const DecodedPredictions& baseline,
                                          const GroundTruth& /*ground_truth*/) const override {
    const auto name = [&](int32_t index) {
      return index == kNanScores ? "NaN" : class_name(index, ground_truth.names);
    };
    std::vector<ChangedSample> changed;
    for (int64_t i = 0; i < std::ssize(classes); ++i) {
      const int32_t before = static_cast<const ClassPredictions&>(baseline).classes[i], after = classes[i];
      const int32_t label = ground_truth.labels.empty() ? kUnscored : ground_truth.labels[i];
      if (before == after || before == kUnscored || after == kUnscored) continue;
      changed.push_back({.index = i,
                         .effect = before == label  ? "lost"
                                   : after == label ? "gained"
                                                    : "changed",
                         .label = label == kUnscored ? "" : name(label),
                         .before = name(before),
                         .after = name(after)});
    }
    std::ranges::stable_sort(changed, std::greater(), &ChangedSample::effect);  // lost, gained, changed
    return changed;
  }

  void fields(Serializer& visit) override { visit(classes, ground_truth.labels, ground_truth.names); }
};

class ClassifierTask final : public Task {
 public:
  ClassifierTask(const Dataset& dataset, int64_t output, ModelClasses model, std::string scores_flag)
      : dataset_(dataset), output_(output), model_(std::move(model)), scores_flag_(std::move(scores_flag)) {}

  std::string describe() const override {
    return scores_flag_.empty() ? "" : fmt::format("Class scores: output '{}'", scores_flag_);
  }

  // A chunk holds each sample's index, and then its scores.
  InferenceJob inference_job(const Artifact& artifact) const override {
    const auto postprocess = [this](const SampleBatch& samples, const runner::Outputs& outputs) {
      const std::vector<float> scores = outputs.tensors[0].to_vector<float>();
      Bytes bytes;
      bytes.reserve(samples.size() * (sizeof(int64_t) + model_.count * sizeof(float)));
      for (int64_t i = 0; i < samples.size(); ++i) {
        append_values(bytes, std::span(samples.indices).subspan(i, 1));
        append_values(bytes, std::span(scores).subspan(i * model_.count, model_.count));
      }
      return bytes;
    };
    return {artifact, {.output = output_}, postprocess, fmt::format("scores in output {}", output_)};
  }

  Result<Evaluation> score(const Predictions& predictions, const ClassMapping& mapping) const override {
    const ScoreStream stream = [&](const ScoreVisitor& visit) {
      std::vector<float> scores(model_.count);
      return predictions.for_each_chunk([&](std::span<const std::byte> chunk) {
        for (int64_t sample = 0; !chunk.empty(); visit(sample, scores)) {
          take_values(chunk, std::span(&sample, 1));
          take_values(chunk, std::span(scores));
        }
      });
    };
    const auto decoded = std::make_shared<ClassPredictions>();
    decoded->classes.assign(dataset_.size(), kUnscored);
    EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
      decoded->classes[sample] = predicted_class(scores);
    }));
    const int64_t samples = dataset_.size() - std::ranges::count(decoded->classes, kUnscored);
    const int64_t with_nan = std::ranges::count(decoded->classes, kNanScores);
    std::vector<std::string> warnings;
    if (with_nan > 0)
      warnings.push_back(fmt::format("the model gave NaN scores for {} of {} samples", with_nan, samples));
    Evaluation evaluation;
    if (dataset_.labelled()) {
      decoded->ground_truth = EW_TRY(MappedLabels::of(dataset_, model_, mapping, warnings));
      evaluation = EW_TRY(score_classifier(stream, decoded->ground_truth.labels, model_.count));
      add_names(evaluation, decoded->ground_truth.names);
      evaluation.is_near_chance = with_nan == 0 && is_near_chance(evaluation.primary().value, samples);
      evaluation.is_at_chance = evaluation.is_near_chance || 2 * with_nan > samples ||
                                is_constant(*decoded) || evaluation.primary().value <= chance();
    }
    if (evaluation.is_near_chance) warnings.emplace_back("top-1 is near chance");
    evaluation.samples = samples;
    evaluation.mapping = mapping;
    evaluation.warnings = std::move(warnings);
    evaluation.task = kClassification;
    evaluation.predictions = decoded;
    return evaluation;
  }

  std::vector<ClassMapping> other_mappings(const Evaluation& evaluation) const override {
    std::vector<ClassMapping> others = {
        {}, {1}, {-1}, {{}, {std::string(kOrderAsText)}}, {{}, {std::string(kOrderByName)}}};
    if (!model_.names.empty()) others.push_back({0});  // the names may be stale
    const auto& decoded = static_cast<const ClassPredictions&>(*evaluation.predictions);
    if (std::vector<std::string> order = likeliest_order(decoded.classes); !order.empty())
      others.push_back({{}, std::move(order)});
    std::erase(others, evaluation.mapping);
    return others;
  }

 private:
  static void add_names(Evaluation& evaluation, const std::vector<std::string>& names) {
    for (ClassMetrics& metrics : evaluation.classes) metrics.name = names[metrics.id];
    for (Confusion& pair : evaluation.confusions) {
      pair.label_name = names[pair.label];
      pair.predicted_name = names[pair.predicted];
    }
  }

  double chance() const { return 1.0 / static_cast<double>(model_.count); }

  // Within twice what guessing would score, or 5% where there are many classes; and no more than a quarter of
  // the way from guessing to always being right, where there are few.
  bool is_near_chance(double top1, int64_t samples) const {
    constexpr int64_t kMinSamples = 20;
    return samples >= kMinSamples &&
           top1 <= std::min(std::max(2 * chance(), 0.05), chance() + (1 - chance()) / 4);
  }

  // Predicting one class for every sample scores well where that class is common.
  static bool is_constant(const ClassPredictions& decoded) {
    std::set<int32_t> distinct(decoded.classes.begin(), decoded.classes.end());
    distinct.erase(kUnscored);
    return distinct.size() == 1 &&
           std::ranges::min(decoded.ground_truth.labels) != std::ranges::max(decoded.ground_truth.labels);
  }

  // Pairs labels with predicted classes, the most frequent pair first. The order is empty unless it makes
  // most predictions right on enough samples, since some order always fits a few.
  std::vector<std::string> likeliest_order(const std::vector<int32_t>& predicted) const {
    constexpr int64_t kMinInClass = 4;
    const GroundTruth& ground_truth = dataset_.ground_truth;
    if (dataset_.size() < kMinInClass * model_.count) return {};
    std::map<std::pair<int32_t, int32_t>, int64_t> counts;
    for (size_t i = 0; i < predicted.size(); ++i) {
      if (predicted[i] >= 0 && ground_truth.labels[i] < model_.count)
        ++counts[{ground_truth.labels[i], predicted[i]}];
    }
    std::vector<std::pair<std::pair<int32_t, int32_t>, int64_t>> pairs(counts.begin(), counts.end());
    std::ranges::stable_sort(pairs, std::greater(), [](const auto& pair) { return pair.second; });
    std::vector<int32_t> label_of(model_.count, -1), free_labels(model_.count);
    std::iota(free_labels.begin(), free_labels.end(), 0);
    int64_t correct = 0;
    for (const auto& [pair, count] : pairs) {
      if (label_of[pair.second] >= 0 || std::erase(free_labels, pair.first) == 0) continue;
      label_of[pair.second] = pair.first;
      correct += count;
    }
    if (correct < dataset_.size() * (0.5 + 0.5 / model_.count)) return {};
    const auto is_plain = [](const std::string& name) {
      return !name.empty() && name.find(',') == std::string::npos;
    };
    const bool by_name = ground_truth.is_order_assumed && std::ssize(ground_truth.names) == model_.count &&
                         std::ranges::all_of(ground_truth.names, is_plain);
    std::vector<std::string> order;
    auto spare = free_labels.begin();
    for (int32_t label : label_of) {
      if (label < 0) label = *spare++;
      order.push_back(by_name ? ground_truth.names[label] : std::to_string(label));
    }
    return order;
  }

  const Dataset& dataset_;
  int64_t output_;
  ModelClasses model_;
  std::string scores_flag_;
};

// 0 where the output is not one score for each class.
int64_t classes_in(const Port& output, int64_t batch) {
  const Shape& shape = output.type.shape;
  const int64_t classes = output.type.elements() / batch;
  const bool has_batch_axis = batch == 1 || (!shape.empty() && shape[0] == batch);
  return has_batch_axis && classes >= 2 && std::ranges::count(shape, classes) > 0 ? classes : 0;
}

Result<int64_t> find_scores(const std::vector<Port>& outputs, int64_t batch, const std::string& name) {
  const auto name_of_port = [](const Port& port) { return port.name; };
  std::vector<Port> suitable = outputs;
  std::erase_if(suitable, [&](const Port& port) { return !name.empty() && port.name != name; });
  if (suitable.empty())
    return invalid("--scores: the model has no output '{}'", name)
        .hint("its outputs are: {}", join(outputs, name_of_port))
        .about("scores");
  const Port first = suitable[0];
  std::erase_if(suitable, [&](const Port& port) { return classes_in(port, batch) == 0; });
  if (suitable.empty()) {
    return invalid("output '{}' is {}, which is not one score for each class", first.name, first.type)
        .hint("name a detector's --decoder, or another tensor with --outputs");
  }
  if (suitable.size() > 1)
    return invalid("{} outputs could be the class scores ({})", suitable.size(), join(suitable, name_of_port))
        .hint("name one with --scores");
  return std::ranges::find(outputs, suitable[0].name, &Port::name) - outputs.begin();
}

Result<std::unique_ptr<Task>> bind_classifier(const std::vector<Port>& outputs, const DataLoader& loader,
                                              const TaskOptions& options) {
  const int64_t output = EW_TRY(find_scores(outputs, loader.input_spec.batch, options.scores));
  const ModelClasses model =
      ModelClasses::of(classes_in(outputs[output], loader.input_spec.batch), loader.input_spec.class_names);
  if (std::vector<std::string> warnings; loader.dataset->labelled())
    EW_TRY(MappedLabels::of(*loader.dataset, model, options.mapping, warnings));
  return std::unique_ptr<Task>(
      std::make_unique<ClassifierTask>(*loader.dataset, output, model, options.scores));
}

// Ultralytics writes "classify" in the metadata, and Hugging Face's tools the likes of
// "image-classification".
bool declares_classification(const ModelPorts& model) {
  for (const auto& [key, value] : model.metadata) {
    if (key == "task") return lower_case(value).find("classif") != std::string::npos;
  }
  return model.ends_in_softmax;
}

// Whether an output has one value for each class in the model's metadata, in a list beside the data, or in
// labels that --no-labels ignores.
bool has_matching_classes(ScoringOptions options, const ModelPorts& model, DataLoader loader) {
  if (!std::exchange(options.data.wants_labels, true)) {
    if (Result<DataLoader> labelled = DataLoader::open(options.data, model, options.preprocess);
        labelled.ok())
      loader = labelled.take();
  }
  const std::vector<int32_t>& labels = loader.dataset->ground_truth.labels;
  const int64_t counts[] = {std::ssize(ClassList::in_metadata(model.metadata).names()),
                            loader.dataset->listed_classes,
                            labels.empty() ? 0 : std::ranges::max(labels) + int64_t{1}};
  return std::ranges::any_of(model.outputs, [&](const Port& output) {
    return std::ranges::count(counts, output.type.elements() / loader.input_spec.batch) > 0;
  });
}

// Any vector has an argmax, so an output's shape alone does not show that the model classifies.
bool is_evident_classifier(const ScoringOptions& options, const ModelPorts& model, const DataLoader& loader) {
  const Dataset& dataset = *loader.dataset;
  if (dataset.labelled() && dataset.ground_truth.kind != GroundTruth::Kind::kClasses) return false;
  if (options.task.mapping != ClassMapping{} || !options.data.classes_file.empty()) return true;
  // Labels that only happen to lie beside the samples mean nothing to a model that outputs images.
  const bool outputs_images = std::ranges::all_of(
      model.outputs, [](const Port& output) { return is_image_shape(output.type.shape); });
  if (dataset.labelled() && !(outputs_images && options.data.labels.empty())) return true;
  return bind_classifier(model.outputs, loader, options.task).ok() &&
         (declares_classification(model) || has_matching_classes(options, model, loader));
}

void add_classification_options(OptionTable& table, TaskOptions& options) {
  table.group("Classes");
  table.text({"scores", "OUTPUT", "The output with the class scores, if the model has several"},
             options.scores);
}

}  // namespace

TaskDefinition classification_task() {
  const auto accuracy = MetricDefinition::accuracy;
  return {.name = kClassification,
          .labels = GroundTruth::Kind::kClasses,
          .labels_noun = "classes",
          .metrics = {accuracy("top1", "top-1"), accuracy("top5", "top-5"), accuracy("f1_macro", "F1, macro"),
                      accuracy("precision_macro", "precision, macro"),
                      accuracy("recall_macro", "recall, macro"), accuracy("f1_weighted", "F1, weighted"),
                      accuracy("precision_weighted", "precision, weighted"),
                      accuracy("recall_weighted", "recall, weighted"),
                      accuracy("ovr_ap", "AP, one against rest")},
          .class_metrics = {accuracy("recall", "recall"), accuracy("precision", "precision"),
                            accuracy("f1", "F1"), accuracy("ovr_ap", "AP, one against rest")},
          .low_score_suspects = "--preprocess and the labels",
          .add_options = add_classification_options,
          .task_specific_flag = [](const TaskOptions& options) -> std::string_view {
            return options.scores.empty() ? "" : "scores";
          },
          .can_be_inferred = is_evident_classifier,
          .bind = bind_classifier,
          .empty_predictions = make_predictions<ClassPredictions>};
}

}  // namespace edgewise
