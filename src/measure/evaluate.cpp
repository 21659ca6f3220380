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

Result<Evaluation> evaluate_classifier(const Target& target, const Artifact& artifact,
                                       const Dataset& labelled, const Preprocess& preprocess,
                                       const Progress& progress) {
  const int64_t classes = EW_TRY(check_classifier(artifact.inputs, artifact.outputs, labelled));
  const std::unique_ptr<Engine> engine = EW_TRY(target.load(artifact));
  Evaluation evaluation;
  int64_t with_nan = 0;
  const auto score_chunk = [&](const PixelBatch& pictures) -> Result<void> {
    const Tensor pixels = Tensor::of({pictures.size(), pictures.image_bytes}, pictures.pixels);
    const auto scores = EW_TRY(engine->run_pictures(pixels, preprocess.normalization))[0].to_vector<float>();
    for (int64_t i = 0; i < pictures.size(); ++i) {
      const int64_t sample = pictures.indices[i];
      const auto row = std::span(scores).subspan(i * classes, classes);
      with_nan += std::any_of(row.begin(), row.end(), [](float score) { return std::isnan(score); });
      EW_TRY(evaluation.score.add(sample, row, labelled.label(sample)));
    }
    return {};
  };
  const int64_t batch = EW_TRY(picture_input(artifact.inputs)).batch;
  evaluation.skipped =
      EW_TRY(PictureStream{labelled, preprocess, batch, "scoring", progress}.for_each(score_chunk));
  if (with_nan > 0) {
    evaluation.warnings.push_back(
        fmt::format("the model gave NaN scores for {} of {} samples", with_nan, evaluation.score.samples()));
  } else if (is_no_better_than_chance(evaluation.score, classes)) {
    evaluation.warnings.emplace_back("top-1 is no better than chance; check --preprocess and the labels");
  }
  return evaluation;
}

}  // namespace edgewise
