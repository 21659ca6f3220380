#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.h"
#include "evaluation/metrics/classification.h"
#include "evaluation/tasks/task.h"

namespace edgewise {
namespace {

class ClassifierTask final : public Task {
 public:
  ClassifierTask(const Dataset& dataset, int64_t output, ModelClasses model)
      : dataset_(dataset), output_(output), classes_(model.count), model_(std::move(model)) {}

  // Each sample's place, and then its scores.
  InferenceJob inference_job(const Artifact& artifact) const override {
    const auto digest = [this](const SampleBatch& samples, const runner::Outputs& outputs) {
      const std::vector<float> scores = outputs.tensors[0].to_vector<float>();
      Bytes bytes;
      bytes.reserve(samples.size() * (sizeof(int64_t) + classes_ * sizeof(float)));
      for (int64_t i = 0; i < samples.size(); ++i) {
        append_to_digest(bytes, std::span(samples.indices).subspan(i, 1));
        append_to_digest(bytes, std::span(scores).subspan(i * classes_, classes_));
      }
      return bytes;
    };
    return {artifact, {.output = output_}, digest, fmt::format("scores in output {}", output_)};
  }

  Result<Evaluation> score(const Predictions& fed, const ClassMapping& mapping) const override {
    const ScoreStream stream = [&](const ScoreVisitor& visit) {
      std::vector<float> scores(classes_);
      return fed.for_each_digest([&](std::span<const std::byte> digest) {
        for (int64_t sample = 0; !digest.empty(); visit(sample, scores)) {
          take_from_digest(digest, std::span(&sample, 1));
          take_from_digest(digest, std::span(scores));
        }
      });
    };
    Evaluation evaluation{.mapping = mapping, .answers = std::vector<int32_t>(dataset_.size(), kUnscored)};
    EW_TRY(stream([&](int64_t sample, std::span<const float> scores) {
      evaluation.answers[sample] = answer_of(scores);
      ++evaluation.samples;
    }));
    const int64_t with_nan = std::ranges::count(evaluation.answers, kNoAnswer);
    if (with_nan > 0)
      evaluation.warnings.push_back(
          fmt::format("the model gave NaN scores for {} of {} samples", with_nan, evaluation.samples));
    if (!dataset_.labelled()) return evaluation;

    const MappedLabels& mapped = evaluation.labels =
        EW_TRY(MappedLabels::of(dataset_, model_, mapping, evaluation.warnings));
    evaluation.card = EW_TRY(score_classifier(stream, mapped.labels, classes_));
    for (ClassMetrics& figures : evaluation.card.classes) figures.name = mapped.names[figures.id];
    for (Confusion& pair : evaluation.card.confusions)
      std::tie(pair.label_name, pair.answer_name) =
          std::tie(mapped.names[pair.label], mapped.names[pair.answer]);
    evaluation.is_near_chance = with_nan == 0 && is_near_chance(evaluation);
    if (evaluation.is_near_chance)
      evaluation.warnings.emplace_back("top-1 is near chance; check --preprocess and the labels");
    return evaluation;
  }

  std::vector<ClassMapping> other_mappings(const Evaluation& evaluation) const override {
    std::vector<ClassMapping> others = {
        {}, {1}, {-1}, {{}, {std::string(kOrderAsText)}}, {{}, {std::string(kOrderByName)}}};
    if (!model_.names.empty()) others.push_back({0});  // the names may be stale
    if (std::vector<std::string> order = likeliest_order(evaluation.answers); !order.empty())
      others.push_back({{}, std::move(order)});
    std::erase(others, evaluation.mapping);
    return others;
  }

 private:
  // Within twice what guessing would score, or 5% where there are many classes; and no more than a quarter of
  // the way from guessing to always being right, where there are few.
  bool is_near_chance(const Evaluation& evaluation) const {
    constexpr int64_t kSamplesToTell = 20;
    const double chance = 1.0 / static_cast<double>(classes_);
    return evaluation.samples >= kSamplesToTell &&
           evaluation.headline().value <= std::min(std::max(2 * chance, 0.05), chance + (1 - chance) / 4);
  }

  // Pairs labels with answers, the most frequent pair first. It is empty unless that makes most answers right
  // on enough samples, since some order always fits a few.
  std::vector<std::string> likeliest_order(const std::vector<int32_t>& answers) const {
    constexpr int64_t kLeastInClass = 4;
    const GroundTruth& truth = dataset_.truth;
    if (dataset_.size() < kLeastInClass * classes_) return {};
    std::map<std::pair<int32_t, int32_t>, int64_t> counts;
    for (size_t i = 0; i < answers.size(); ++i) {
      if (answers[i] >= 0 && truth.labels[i] < classes_) ++counts[{truth.labels[i], answers[i]}];
    }
    std::vector<std::pair<std::pair<int32_t, int32_t>, int64_t>> pairs(counts.begin(), counts.end());
    std::ranges::stable_sort(pairs, std::greater(), [](const auto& pair) { return pair.second; });
    std::vector<int32_t> label_of(classes_, -1), free_labels(classes_);
    std::iota(free_labels.begin(), free_labels.end(), 0);
    int64_t right = 0;
    for (const auto& [pair, count] : pairs) {
      if (label_of[pair.second] >= 0 || std::erase(free_labels, pair.first) == 0) continue;
      label_of[pair.second] = pair.first;
      right += count;
    }
    if (right < dataset_.size() * (0.5 + 0.5 / classes_)) return {};
    const auto is_plain = [](const std::string& name) {
      return !name.empty() && name.find(',') == std::string::npos;
    };
    const bool by_name = truth.is_order_assumed && std::ssize(truth.names) == classes_ &&
                         std::ranges::all_of(truth.names, is_plain);
    std::vector<std::string> order;
    auto spare = free_labels.begin();
    for (int32_t label : label_of) {
      if (label < 0) label = *spare++;
      order.push_back(by_name ? truth.names[label] : std::to_string(label));
    }
    return order;
  }

  const Dataset& dataset_;
  int64_t output_, classes_;
  ModelClasses model_;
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
        .hint("its outputs are: {}", join(outputs, name_of_port));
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

}  // namespace

Result<std::unique_ptr<Task>> classifier_task(const std::vector<Port>& outputs, const DataLoader& loader,
                                              const TaskOptions& options) {
  const int64_t output = EW_TRY(find_scores(outputs, loader.input_spec.batch, options.scores));
  const ModelClasses model =
      ModelClasses::of(classes_in(outputs[output], loader.input_spec.batch), loader.input_spec.class_names);
  if (std::vector<std::string> warnings; loader.dataset->labelled())
    EW_TRY(MappedLabels::of(*loader.dataset, model, options.mapping, warnings));
  return std::unique_ptr<Task>(std::make_unique<ClassifierTask>(*loader.dataset, output, model));
}

}  // namespace edgewise
