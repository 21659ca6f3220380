// A task, such as classification, is a folder here and a row in task.cpp. Code elsewhere sees only this
// interface, and an Evaluation's metrics.
#pragma once

#include "evaluation/inference/inference.h"
#include "evaluation/tasks/evaluation.h"
#include "evaluation/tasks/options.h"
#include "host/options.h"

namespace edgewise {

// A task, bound to one model's outputs and one dataset.
class Task {
 public:
  virtual ~Task() = default;

  // Refuses a model that cannot be scored on this dataset. The loader must outlive the task.
  static Result<std::unique_ptr<Task>> of(const std::vector<Port>& outputs, const DataLoader& loader,
                                          const TaskOptions& options);

  // The settings that decide the predictions: for people and cache keys, and for the `decoder` of JSON.
  virtual std::string describe() const = 0;
  virtual RawJson decoder_json() const { return {}; }

  // Predictions do not depend on the labels, so the same ones can be scored under several class mappings.
  virtual InferenceJob inference_job(const Artifact& artifact) const = 0;
  virtual Result<Evaluation> score(const Predictions& predictions, const ClassMapping& mapping) const = 0;

  // For a diagnosis: the mappings that the user may have meant in place of the evaluation's.
  virtual std::vector<ClassMapping> other_mappings(const Evaluation& /*evaluation*/) const { return {}; }
};

struct TaskDefinition {
  std::string_view name;         // for --task and JSON
  GroundTruth::Kind labels;      // what it is scored against
  std::string_view labels_noun;  // the same, for messages: "boxes"

  // In the order of an Evaluation's. Budgets are about the first, and tables of variants show the second too.
  std::vector<MetricDefinition> metrics;
  std::vector<MetricDefinition> class_metrics;  // reports rank the classes by the first
  std::string_view undefined_agreement;         // why agreement_with() may give NaN, and what to check
  std::string_view low_score_suspects;          // what to check if a score is near chance

  void (*add_options)(OptionTable& table, TaskOptions& options);  // its own flags, which are keys too
  // A flag among the options that only this task takes, and so implies it. Empty if none is given.
  std::string_view (*task_specific_flag)(const TaskOptions& options);
  // Whether the labels or the model show this task, where no flag does.
  bool (*can_be_inferred)(const ScoringOptions& options, const ModelPorts& model, const DataLoader& loader);
  // These two may be null. The first refuses options that lack a flag which the task needs.
  Result<void> (*check_options)(const TaskOptions& options);
  Result<PreprocessOptions> (*default_preprocessing)(const TaskOptions& options);

  Result<std::unique_ptr<Task>> (*bind)(const std::vector<Port>& outputs, const DataLoader& loader,
                                        const TaskOptions& options);
  std::shared_ptr<DecodedPredictions> (*empty_predictions)();  // to read the cache into

  // The rest may be null. A Python function that the caller passed exists only in the caller's process.
  bool (*calls_python)(const TaskOptions& options);
  // Score and write the file format in which the task's field exchanges predictions.
  Result<Evaluation> (*score_predictions_file)(const Path& file, const DataSource& data);
  std::string (*predictions_file_text)(const Evaluation& evaluation);
};

template <class Decoded>
std::shared_ptr<DecodedPredictions> make_predictions() {
  return std::make_shared<Decoded>();
}

TaskDefinition classification_task();
TaskDefinition detection_task();

// For a model that is judged by validation alone.
inline constexpr std::string_view kNoTask = "none";

std::span<const TaskDefinition> tasks();
// The values of --task.
std::vector<std::string_view> task_names();
// Each gives null where there is no such task.
const TaskDefinition* find_task(std::string_view name);
const TaskDefinition* task_with_primary_metric(std::string_view key);

// Searches the metrics of all tasks. A key that no task has, as in a saved result, is taken for an accuracy.
MetricDefinition metric_definition(std::string_view key);

// The task for --task, the other flags, the labels or the model, in that order. Null where there is none.
Result<const TaskDefinition*> choose_task(const ScoringOptions& options, const ModelPorts& model,
                                          const DataLoader& loader);

// For a command that needs a metric, where choose_task() gave null.
Error lacks_task_metric();

// See TaskDefinition.
bool calls_python(const TaskOptions& options);
Result<Evaluation> score_predictions_file(const Path& file, const DataSource& data);

Result<PreprocessOptions> default_preprocessing(const TaskOptions& options);
// DataLoader::open(), with default_preprocessing().
Result<DataLoader> open_data(const DataSource& source, const ModelPorts& model,
                             const PreprocessOptions& preprocess, const TaskOptions& options);

}  // namespace edgewise
