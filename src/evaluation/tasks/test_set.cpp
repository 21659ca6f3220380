#include "evaluation/tasks/test_set.h"

#include <algorithm>

#include "evaluation/data/readers/classes.h"
#include "evaluation/data/sampling.h"
#include "evaluation/metrics/channel_errors.h"

namespace edgewise {
namespace {

// Whether an output has one value for each class that the model's metadata, the data's list or the ignored
// labels have.
bool has_matching_classes(ScoringOptions options, const ModelPorts& model, DataLoader loader) {
  if (!std::exchange(options.data.wants_labels, true)) {
    if (Result<DataLoader> labelled = DataLoader::open(options.data, model, options.preprocess, "");
        labelled.ok())
      loader = labelled.take();
  }
  const std::vector<int32_t>& labels = loader.dataset->truth.labels;
  const int64_t counts[] = {std::ssize(ClassList::in_metadata(model.metadata).names()),
                            loader.dataset->listed_classes,
                            labels.empty() ? 0 : std::ranges::max(labels) + int64_t{1}};
  return std::ranges::any_of(model.outputs, [&](const Port& output) {
    return std::ranges::count(counts, output.type.elements() / loader.input_spec.batch) > 0;
  });
}

std::vector<std::string> outputs_unread_by(const Task& task, const std::vector<Port>& outputs) {
  const Artifact any;
  const runner::Wanted wanted = task.inference_job(any).wanted;
  std::vector<std::string> names;
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    const std::optional<PreNmsTopK>& top_k = wanted.top_k;
    const bool is_read = top_k ? top_k->classes.output == i || top_k->box.output == i ||
                                     (top_k->objectness.count > 0 && top_k->objectness.output == i)
                               : wanted.includes(i);
    if (!is_read) names.push_back(outputs[i].name);
  }
  return names;
}

// Null where the model has no task metric.
Result<std::unique_ptr<Task>> choose_task(const ScoringOptions& options, const ModelPorts& model,
                                          const DataLoader& loader) {
  const TaskOptions& task = options.task;
  std::optional<TaskKind> named;
  if (!options.task_name.empty() && !parse_name(options.task_name, named.emplace()))
    return invalid("unknown --task '{}'", options.task_name)
        .hint("choose from: {}", join(names_of(TaskKind{})));
  if (named && (named == TaskKind::kDetection) == task.decoder.name.empty())
    return invalid("--task detection and --decoder go together")
        .hint("choose the model's own from {}", join(decoder_names()));
  if (named == TaskKind::kNone) return std::unique_ptr<Task>();

  const bool is_asked_for = named || task.decoder != DecoderOptions{} || !task.scores.empty() ||
                            task.mapping != ClassMapping{} || !options.data.classes_file.empty();
  // Labels that only happen to lie beside the samples mean nothing to a model that makes images.
  const bool makes_images = std::ranges::all_of(
      model.outputs, [](const Port& output) { return is_image_shape(output.type.shape); });
  Result<std::unique_ptr<Task>> found = Task::of(model.outputs, loader, task);
  if (is_asked_for || (loader.dataset->labelled() && !(makes_images && options.data.labels.empty())))
    return found;

  if (found.ok() && (declares_classification(model) || has_matching_classes(options, model, loader)))
    return found;

  return std::unique_ptr<Task>();
}

}  // namespace

Result<TestSet> TestSet::open(const ScoringOptions& options, const ModelPorts& model) {
  const DataLoader whole =
      EW_TRY(DataLoader::open(options.data, model, options.preprocess, options.task.decoder.name));
  // On the whole set, so that a wrong label is refused whether or not it is drawn.
  const std::unique_ptr<Task> task = EW_TRY(choose_task(options, model, whole));
  if (options.expected && !(task && whole.dataset->labelled()))
    return invalid("--expect needs labels, and {} has none", options.data.path.string());

  const int64_t size = whole.dataset->size();
  TestSet set{whole.dataset,
              stratified_indices(*whole.dataset, options.limit.value_or(size), options.seed),
              whole,
              {.data = options.data.path, .available = size, .preprocess = whole.input_spec.preprocess}};
  if (std::ssize(set.chosen) < size) {
    set.loader.dataset = subset(whole.dataset, set.chosen);
    set.method.seed = options.seed;
  }
  if (task) set.method.task = task->decoder() ? TaskKind::kDetection : TaskKind::kClassification;
  if (task) set.method.unscored_outputs = outputs_unread_by(*task, model.outputs);
  if (task && task->decoder()) set.method.decoder = *task->decoder();
  return set;
}

}  // namespace edgewise
