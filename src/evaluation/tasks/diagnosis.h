// Wrong preprocessing and misnumbered classes raise no error, and only ruin the score. A diagnosis tries the
// common mistakes in turn on a few samples.
#pragma once

#include "evaluation/tasks/test_set.h"

namespace edgewise {

struct SuggestedFix {
  std::vector<std::string> causes;  // "the channel order"
  // Each is absent where the given flags are right, and otherwise replaces all the flags of its kind.
  std::optional<std::vector<std::string>> preprocess_flags, class_flags;
  double before = 0, after = 0;  // the primary metric, on the diagnosis's samples

  void fields(RecordVisitor& visit) {
    visit("causes", causes);
    visit("preprocess_flags", preprocess_flags);
    visit("class_flags", class_flags);
    visit("before", before);
    visit("after", after);
  }
};

struct Diagnosis {
  int64_t samples = 0, settings_tried = 0;
  std::optional<SuggestedFix> fix;  // only if the confidence interval of its gain lies above zero

  void fields(RecordVisitor& visit) {
    visit("samples", samples);
    visit("settings_tried", settings_tried);
    visit("remedy", fix);
  }
};

// The primary metric, compared with --expect.
struct ScoreCheck {
  std::optional<double> expected;  // in the metric's stored unit
  bool is_below_expected = false;
  std::optional<Diagnosis> diagnosis;

  // For a metric in percent, `expected` is a fraction, or a percentage if it is over 1.
  static ScoreCheck of(const Evaluation& evaluation, std::optional<double> expected);

  bool has_fix() const { return diagnosis && diagnosis->fix; }

  void fields(RecordVisitor& visit) {
    visit("expected", expected);
    visit("falls_short", is_below_expected);
    visit("diagnosis", diagnosis);
  }
};

struct EvaluatedModel {
  const Target& target;
  const Artifact& artifact;
  const TestSet& set;
  const Evaluation& evaluation;
};

// Whether the score is on labelled data, and falls short or is near chance.
bool needs_diagnosis(const EvaluatedModel& model, const ScoringOptions& options);
// The samples of each round of a diagnosis. They come from the whole dataset, whatever --limit chose.
std::array<DatasetPtr, 2> diagnosis_samples(const TestSet& set);

// Adds a diagnosis where one is needed.
Result<ScoreCheck> check_score(const EvaluatedModel& model, const ScoringOptions& options,
                               const Progress& progress);

}  // namespace edgewise
