#include "measure/evaluate.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace edgewise {
namespace {

// Wrong preprocessing and shifted labels raise no error. All that they do is ruin the score.
bool is_no_better_than_chance(const ClassificationScore& score, int64_t classes) {
  constexpr int64_t kSamplesToTell = 50;
  return score.samples() >= kSamplesToTell && score.top(1).low <= 1.0 / static_cast<double>(classes);
}

// All that is kept of a sample's scores.
struct Ranked {
  int64_t sample, rank, has_nan;
  runner::Key scores;
};

Result<Bytes> rank_labels(std::span<const float> scores, int64_t classes, std::span<const int64_t> samples,
                          const Dataset& labelled) {
  ClassificationScore score;
  std::vector<Ranked> ranks;
  for (const int64_t sample : samples) {
    const std::span<const float> row = scores.subspan(ranks.size() * classes, classes);
    EW_TRY(score.add(sample, row, labelled.label(sample)));
    ranks.push_back({sample, score.outcomes().back().rank,
                     std::ranges::any_of(row, [](float x) { return std::isnan(x); }),
                     runner::Key::of(std::as_bytes(row))});
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(ranks));
  return Bytes(bytes.begin(), bytes.end());
}

Evaluation evaluation_of(const Fed& fed, int64_t classes, const std::vector<SkippedSample>& skipped) {
  std::vector<ClassificationScore::Outcome> outcomes;
  std::vector<runner::Key> hashes;
  int64_t with_nan = 0;
  for (const Bytes& digest : fed.digests) {
    for (size_t at = 0; at + sizeof(Ranked) <= digest.size(); at += sizeof(Ranked)) {
      Ranked ranked{};
      std::memcpy(&ranked, &digest[at], sizeof ranked);
      outcomes.push_back({ranked.sample, ranked.rank});
      hashes.push_back(ranked.scores);
      with_nan += ranked.has_nan;
    }
  }
  Evaluation evaluation{.score = ClassificationScore(std::move(outcomes)),
                        .skipped = skipped,
                        .scores_hash = runner::Key::of(std::as_bytes(std::span(hashes))),
                        .resumed = fed.resumed};
  if (with_nan > 0) {
    evaluation.warnings.push_back(
        fmt::format("the model gave NaN scores for {} of {} samples", with_nan, evaluation.score.samples()));
  } else if (is_no_better_than_chance(evaluation.score, classes)) {
    evaluation.warnings.emplace_back("top-1 is no better than chance; check --preprocess and the labels");
  }
  return evaluation;
}

}  // namespace

Result<int64_t> check_classifier(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
                                 const Dataset& labelled) {
  const int64_t batch = EW_TRY(picture_input(inputs)).batch;
  if (outputs.size() != 1) {
    return invalid("the model has {} outputs ({}), and a classifier has one", outputs.size(),
                   join(outputs, [](const Port& port) { return port.name; }))
        .hint("name the class scores with --outputs");
  }
  const Shape& shape = outputs[0].type.shape;
  const int64_t classes = outputs[0].type.elements() / batch;
  const bool has_batch_axis = batch == 1 || (!shape.empty() && shape[0] == batch);
  if (!has_batch_axis || classes < 2 || std::find(shape.begin(), shape.end(), classes) == shape.end()) {
    return invalid("output '{}' is {}, which is not one score for each class", outputs[0].name,
                   outputs[0].type)
        .hint("only classifiers can be scored; --outputs names another tensor");
  }
  for (int64_t i = 0; i < labelled.size(); ++i) {
    if (labelled.label(i) < classes) continue;
    return invalid("{}: its label is {}, but the model has {} classes", labelled.name(i), labelled.label(i),
                   classes)
        .hint("check that the data suits the model, and that labels count from 0");
  }
  return classes;
}

std::vector<Result<Evaluation>> evaluate_classifiers(const Target& target, std::span<const Artifact> variants,
                                                     const FeedOptions& options) {
  std::vector<int64_t> classes;
  for (const Artifact& variant : variants) {
    const Result<int64_t> checked = check_classifier(variant.inputs, variant.outputs, options.dataset);
    if (!checked.ok()) return {variants.size(), checked.error()};
    classes.push_back(*checked);
  }
  const Digest digest = [&](size_t variant, const PixelBatch& pictures, const std::vector<Tensor>& outputs) {
    return rank_labels(outputs[0].to_vector<float>(), classes[variant], pictures.indices, options.dataset);
  };
  const Feeding fed = feed(target, variants, options, digest);
  std::vector<Result<Evaluation>> evaluations;
  for (size_t i = 0; i < variants.size(); ++i) {
    const Result<Fed>& variant = fed.variants[i];
    evaluations.push_back(variant.ok() ? Result(evaluation_of(*variant, classes[i], fed.skipped))
                                       : variant.error());
  }
  return evaluations;
}

}  // namespace edgewise
