// The result of scoring one model on one dataset, in terms that suit every task.
#pragma once

#include "evaluation/data/batch.h"
#include "evaluation/metrics/metric.h"
#include "evaluation/tasks/class_mapping.h"

namespace edgewise {

struct ClassMetrics {
  int64_t id = 0;  // the model's class, or the dataset's category
  std::string name;
  int64_t support = 0;   // samples or objects
  Named<double> values;  // see TaskDefinition::class_metrics

  void fields(RecordVisitor& visit);
};

// A cell of the confusion matrix.
struct Confusion {
  int32_t label = 0, predicted = 0;
  int64_t samples = 0;
  std::string label_name, predicted_name;

  void fields(RecordVisitor& visit) {
    visit("label", label);
    visit("label_name", label_name, kNullIfEmpty);
    visit("answer", predicted);
    visit("answer_name", predicted_name, kNullIfEmpty);
    visit("samples", samples);
  }
};

// A sample on which a variant's prediction differs from the float model's, as reports show it. A task gives
// the two predictions as text, or regions to draw on the image.
struct ChangedSample {
  struct Region {
    std::string status;  // "kept", "lost" or "gained"
    std::string name;
    double score = 0;
    std::vector<double> box;  // x, y, width and height, in the image's pixels

    void fields(RecordVisitor& visit) {
      visit("fate", status);
      visit("name", name);
      visit("score", score);
      visit("box", box);
      if (box.size() != 4) visit.reject("has no box of four numbers");
    }
  };

  int64_t index = 0;
  std::string name;
  std::string effect;                // "lost", "gained" or "changed"
  std::string label, before, after;  // the label may be unknown
  std::vector<Region> regions;

  void fields(RecordVisitor& visit) {
    visit("index", index);
    visit("name", name);
    visit("effect", effect);
    visit("boxes", regions, kOmitIfEmpty);
    if (!regions.empty()) return;
    visit("label", label, kNullIfEmpty);
    visit("before", before);
    visit("after", after);
  }
};

// Every sample's prediction, in a task's own form. A `reference` or `baseline` must be of the same task and
// dataset.
class DecodedPredictions {
 public:
  virtual ~DecodedPredictions() = default;

  // agreement_metric(), with the reference's predictions as the ground truth.
  virtual Metric agreement_with(const DecodedPredictions& reference) const = 0;
  // The worst first. The samples' names are left empty.
  virtual std::vector<ChangedSample> changes_from(const DecodedPredictions& baseline,
                                                  const GroundTruth& ground_truth) const = 0;
  virtual void fields(Serializer& visit) = 0;
};

struct Evaluation {
  int64_t samples = 0;
  std::vector<SkippedSample> skipped;
  // Budgets are about the first, the primary metric. Without labels, there are none until score_against().
  std::vector<Metric> metrics;
  std::vector<ClassMetrics> classes;  // for a task that has classes: those in the dataset
  std::vector<Confusion> confusions;  // the most frequent first
  ClassMapping mapping;               // as it was applied
  bool is_near_chance = false;        // low enough to call for a diagnosis
  bool is_at_chance = false;          // low enough that a small change from it means nothing
  std::vector<std::string> notes, warnings;
  std::string task;
  std::shared_ptr<DecodedPredictions> predictions;
  std::string scores_hash;  // of the model's outputs for every sample
  int64_t resumed = 0;      // samples that an earlier, unfinished run had scored

  const Metric& primary() const { return metrics.front(); }
  const Metric* find_metric(std::string_view key) const;
  bool is_agreement() const { return !metrics.empty() && primary().key == agreement_metric().key; }
  // Where there were no labels, takes the reference's predictions as the ground truth.
  void score_against(const Evaluation& reference);

  void fields(RecordVisitor& visit);
};

// Each metric minus the baseline's, for those with an interval. Outputs with the same bits differ by exactly
// 0.
Named<Change> changes_between(const Evaluation& baseline, const Evaluation& variant);

}  // namespace edgewise
