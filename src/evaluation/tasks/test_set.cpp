#include "evaluation/tasks/test_set.h"

#include "evaluation/data/sampling.h"

namespace edgewise {
namespace {

std::vector<std::string> outputs_unread_by(const Task& task, const std::vector<Port>& outputs) {
  const Artifact any;
  const runner::OutputSelection wanted = task.inference_job(any).wanted;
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

// JSON has a value for each channel that is in use.
void channel_fields(RecordVisitor& visit, std::string_view key, std::array<float, 3>& all, int64_t channels) {
  std::vector<float> used(all.begin(), all.begin() + std::clamp<int64_t>(channels, 0, std::ssize(all)));
  visit(key, used);
  if (visit.is_reading()) std::copy_n(used.begin(), std::min(used.size(), all.size()), all.begin());
}

}  // namespace

void fields(RecordVisitor& visit, Preprocess& preprocess) {
  visit("preset", preprocess.preset);
  visit("height", preprocess.height);
  visit("width", preprocess.width);
  visit("channels", preprocess.channels);
  visit("fit", preprocess.fit);
  visit("resize", preprocess.resize);
  visit("pad", preprocess.pad);
  visit("anchor", preprocess.anchor);
  visit("interpolation", preprocess.interpolation);
  visit("rounding", preprocess.rounding);
  visit("exif", preprocess.exif);
  visit("divisor", preprocess.normalization.divisor);
  channel_fields(visit, "mean", preprocess.normalization.mean, preprocess.channels);
  channel_fields(visit, "std", preprocess.normalization.deviation, preprocess.channels);
  visit("bgr", preprocess.normalization.bgr);
}

void EvaluationProtocol::fields(RecordVisitor& visit) {
  visit("data", data, kNullIfEmpty);
  if (visit.reads_json()) task.clear();  // in a file without the key, any model with data has a task
  visit("task", task);
  visit("available", available);
  visit("seed", seed);
  visit("preprocess", preprocess);
  visit("decoder", decoder);
}

Result<TestSet> TestSet::open(const ScoringOptions& options, const ModelPorts& model) {
  const DataLoader whole = EW_TRY(open_data(options.data, model, options.preprocess, options.task));
  const int64_t size = whole.dataset->size();
  TestSet set{
      .whole = whole.dataset,
      .chosen = stratified_indices(*whole.dataset, options.limit.value_or(size), options.seed),
      .loader = whole,
      .protocol = {.data = options.data.path, .available = size, .preprocess = whole.input_spec.preprocess},
      .task = options.task};
  if (std::ssize(set.chosen) < size) {
    set.loader.dataset = subset(whole.dataset, set.chosen);
    set.protocol.seed = options.seed;
  }
  if (const TaskDefinition* definition = EW_TRY(choose_task(options, model, whole))) {
    set.protocol.task = set.task.chosen_task = definition->name;
    // On the whole dataset, so that a wrong label is refused whether or not its sample is drawn.
    const std::unique_ptr<Task> task = EW_TRY(Task::of(model.outputs, whole, set.task));
    set.protocol.task_settings = task->describe();
    set.protocol.decoder = task->decoder_json();
    set.protocol.unscored_outputs = outputs_unread_by(*task, model.outputs);
  }
  if (options.expected && !(set.has_metric() && whole.dataset->labelled()))
    return invalid("--expect needs labels, and {} has none", options.data.path.string()).about("expect");
  return set;
}

}  // namespace edgewise
