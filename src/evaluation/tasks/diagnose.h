// Wrong preprocessing and misnumbered classes raise no error. All that they do is ruin the score, so the
// usual mistakes are tried in turn on a small sample.
#pragma once

#include "evaluation/tasks/test_set.h"

namespace edgewise {

struct Remedy {
  std::vector<std::string> causes;  // "the channel order"
  // Each is empty where what was given is right, and otherwise replaces all the flags of its kind.
  std::optional<std::vector<std::string>> preprocess_flags, class_flags;
  double before = 0, after = 0;  // the headline figure, on the sample
};

struct Diagnosis {
  int64_t samples = 0, settings_tried = 0;
  std::optional<Remedy> remedy;  // only one that the sample shows to be better
};

// A score beside what was expected of it.
struct Checkup {
  std::optional<double> expected;  // a fraction of 1
  bool falls_short = false;
  std::optional<Diagnosis> diagnosis;

  static Checkup of(const Evaluation& evaluation, std::optional<double> expected);
};

struct Patient {
  const Target& target;
  const Artifact& artifact;
  const TestSet& set;
  const Evaluation& evaluation;
};

// Makes a diagnosis where a score on labelled data falls short or is near chance.
Result<Checkup> check_up(const Patient& patient, const ScoringOptions& options, const Progress& progress);

}  // namespace edgewise
