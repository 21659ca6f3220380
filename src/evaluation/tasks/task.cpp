#include "evaluation/tasks/task.h"

#include "base/text.h"

namespace edgewise {

// Where the evidence suits several tasks, the earlier row wins.
std::span<const TaskDefinition> tasks() {
  static const TaskDefinition kTasks[] = {
      classification_task(),
      detection_task(),
  };
  return kTasks;
}

namespace {

template <class Test>
const TaskDefinition* first_task_where(const Test& test) {
  const auto found = std::ranges::find_if(tasks(), test);
  return found == tasks().end() ? nullptr : &*found;
}

const TaskDefinition* task_implied_by(const TaskOptions& options) {
  return first_task_where(
      [&](const TaskDefinition& task) { return !task.task_specific_flag(options).empty(); });
}

const TaskDefinition* task_scored_against(const GroundTruth& ground_truth) {
  return first_task_where([&](const TaskDefinition& task) { return task.labels == ground_truth.kind; });
}

Result<void> refuse_flags_of_other_tasks(std::string_view chosen, const TaskOptions& options) {
  for (const TaskDefinition& task : tasks()) {
    if (const std::string_view flag = task.task_specific_flag(options); !flag.empty() && task.name != chosen)
      return invalid("--{} is for {}, and the task is {}", flag, task.name, chosen)
          .hint("leave it out")
          .about(flag);
  }
  return {};
}

}  // namespace

std::vector<std::string_view> task_names() {
  std::vector<std::string_view> names = {kNoTask};
  for (const TaskDefinition& task : tasks()) names.push_back(task.name);
  return names;
}

const TaskDefinition* find_task(std::string_view name) {
  return first_task_where([&](const TaskDefinition& task) { return task.name == name; });
}

const TaskDefinition* task_with_primary_metric(std::string_view key) {
  return first_task_where([&](const TaskDefinition& task) { return task.metrics[0].key == key; });
}

MetricDefinition metric_definition(std::string_view key) {
  for (const TaskDefinition& task : tasks()) {
    const auto found = std::ranges::find(task.metrics, key, &MetricDefinition::key);
    if (found != task.metrics.end()) return *found;
  }
  return MetricDefinition::accuracy(std::string(key), std::string(key));
}

Result<const TaskDefinition*> choose_task(const ScoringOptions& options, const ModelPorts& model,
                                          const DataLoader& loader) {
  const std::string& name = options.task_name;
  if (name == kNoTask || find_task(name)) return find_task(name);
  if (!name.empty())
    return invalid("unknown --task '{}'", name).hint("choose from: {}", join(task_names())).about("task");
  if (const TaskDefinition* implied = task_implied_by(options.task)) return implied;
  return first_task_where(
      [&](const TaskDefinition& task) { return task.can_be_inferred(options, model, loader); });
}

Error lacks_task_metric() {
  return invalid("the model's task is not known, so it has no metric")
      .hint("give labels, or one of {}; `validate` compares any model's outputs",
            join(tasks(), [](const TaskDefinition& task) { return fmt::format("--task {}", task.name); }));
}

Result<std::unique_ptr<Task>> Task::of(const std::vector<Port>& outputs, const DataLoader& loader,
                                       const TaskOptions& options) {
  const TaskDefinition* of_labels = task_scored_against(loader.dataset->ground_truth);
  const TaskDefinition* task = find_task(options.chosen_task);
  if (!task) task = task_implied_by(options);
  if (!task) task = of_labels ? of_labels : tasks().data();
  EW_TRY(refuse_flags_of_other_tasks(task->name, options));
  const std::string_view flag = task->task_specific_flag(options);
  const std::string_view chosen_by = !flag.empty() ? flag : task == of_labels ? "data" : "task";
  if (task->check_options) EW_TRY(task->check_options(options).about(chosen_by));
  if (of_labels && of_labels->labels != task->labels)
    return invalid("{} is scored against {}, and the dataset's labels are {}", task->name, task->labels_noun,
                   of_labels->labels_noun)
        .hint("leave out --{}, or give other labels or --no-labels", chosen_by)
        .about(chosen_by);
  return task->bind(outputs, loader, options);
}

bool calls_python(const TaskOptions& options) {
  return std::ranges::any_of(
      tasks(), [&](const TaskDefinition& task) { return task.calls_python && task.calls_python(options); });
}

Result<Evaluation> score_predictions_file(const Path& file, const DataSource& data) {
  const auto has_format = [](const TaskDefinition& task) { return task.score_predictions_file != nullptr; };
  return first_task_where(has_format)->score_predictions_file(file, data);
}

Result<PreprocessOptions> default_preprocessing(const TaskOptions& options) {
  for (const TaskDefinition& task : tasks()) {
    if (task.default_preprocessing && !task.task_specific_flag(options).empty())
      return task.default_preprocessing(options);
  }
  return PreprocessOptions();
}

Result<DataLoader> open_data(const DataSource& source, const ModelPorts& model,
                             const PreprocessOptions& preprocess, const TaskOptions& options) {
  return DataLoader::open(source, model, preprocess, EW_TRY(default_preprocessing(options)));
}

}  // namespace edgewise
