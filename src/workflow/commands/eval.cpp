#include "workflow/commands/commands.h"

#include "engine/plan/plan_file.h"
#include "evaluation/tasks/final_softmax.h"
#include "evaluation/tasks/task.h"
#include "host/output_file.h"
#include "host/parallel.h"
#include "workflow/commands/setup.h"
#include "workflow/steps/compile.h"
#include "workflow/steps/evaluate.h"

namespace edgewise {
namespace {

struct ScoredModel {
  OpenedModel opened;
  Artifact imported;
  TestSet set;
};

// A plan has no metadata, and other quantizers may drop it, so each of two models falls back on the other's.
Result<ScoredModel> prepare_to_score(const OpenedModel& opened, const OpenedModel* other,
                                     const Backend& backend, const ScoringOptions& options) {
  Artifact imported = EW_TRY(opened.import_for(backend));
  EW_TRY(imported.check_outputs_fixed().within("{}", opened.path.string()));
  ModelPorts ports{imported.inputs, imported.outputs};
  ports.ends_in_softmax =
      backend.runs_plans && ends_in_softmax(EW_TRY(parse_plan_description(imported.file)));
  for (const OpenedModel* source : {&opened, other}) {
    if (source && source->model)
      std::ranges::copy(source->model->metadata(), std::back_inserter(ports.metadata));
  }
  TestSet set = EW_TRY(TestSet::open(options, ports));
  if (!set.protocol.preprocess) EW_TRY(refuse_preprocessing(options.preprocess, options.data.path));
  return ScoredModel{opened, std::move(imported), std::move(set)};
}

Result<void> check_can_score(const EvalCommand& command, const ScoredModel& model,
                             const std::optional<ScoredModel>& baseline) {
  const ScoringOptions& options = command.config.scoring;
  const TestSet& set = model.set;
  if (!baseline || !baseline->opened.model)
    EW_TRY(model.opened.refuse_options_for_plan(command.config.model));
  if (command.saved_predictions.empty()) {
    // This says why a model cannot be scored on its labels.
    if (set.whole->labelled() && !set.has_metric())
      EW_TRY(Task::of(model.imported.outputs, set.loader, set.task));
    if (set.whole->labelled() || baseline) return set.has_metric() ? Result<void>() : lacks_task_metric();
    return invalid("{}: has no labels", options.data.path.string())
        .hint("give them with --labels, or measure agreement with the float model with --against");
  }

  const TaskDefinition* task = find_task(set.protocol.task);
  if (!task || !task->predictions_file_text) return invalid("--save-detections needs a --decoder");
  if (command.config.target.names_several_devices())
    return invalid("--save-detections takes the boxes of one device");
  EW_TRY(check_output(command.saved_predictions, model.opened.files));
  if (baseline) EW_TRY(refuse_overwrite(command.saved_predictions, baseline->opened.files));
  return refuse_overwrite(command.saved_predictions,
                          files_read(*set.whole, options.preprocess, options.data.classes_file));
}

Result<Scores::Baseline> score_baseline(const ScoredModel& baseline, const Progress& progress) {
  const EvaluateArgs args{baseline.set.loader, baseline.set.task, progress,
                          "eval --against " + baseline.opened.path.string()};
  Evaluation evaluation = EW_TRY(evaluate(EW_TRY(Target::host()), baseline.imported, args));
  evaluation.score_against(evaluation);
  return Scores::Baseline{baseline.opened.path, std::move(evaluation)};
}

// A diagnosis tries dozens of settings, so it runs on the reference back end if the model imports there.
Result<ScoreCheck> diagnose(const ScoredModel& model, const Target& target, const Evaluation& evaluation,
                            const ScoringOptions& options, const Progress& progress) {
  if (target.backend->is_reference())
    return check_score({target, model.imported, model.set, evaluation}, options, progress);
  const ScoreCheck check = ScoreCheck::of(evaluation, options.expected);
  if (!check.is_below_expected && !evaluation.is_near_chance) return check;
  const Result<Artifact> plan = model.opened.import_for(reference_backend());
  if (!plan.ok()) return check;
  const Target host = EW_TRY(Target::host());
  return check_score({host, *plan, model.set, evaluation}, options, progress);
}

}  // namespace

Result<ResultList<EvalResults>> run_eval(const EvalCommand& command, const Observer& observer) {
  const Config& config = command.config;
  if (command.model.empty())
    return invalid("MODEL is required").hint("or score a file of boxes with --detections");
  const Backend& backend = *EW_TRY(choose_backend(config.target));
  const OpenedModel opened =
      EW_TRY(OpenedModel::open(source_at(command.model), config.model, observer.progress));
  std::optional<OpenedModel> other;
  if (!command.against.empty())
    other = EW_TRY(OpenedModel::open(source_at(command.against), config.model, observer.progress));
  ScoredModel model = EW_TRY(prepare_to_score(opened, other ? &*other : nullptr, backend, config.scoring));
  std::optional<ScoredModel> baseline;
  if (other)
    baseline =
        EW_TRY(prepare_to_score(*other, &opened, reference_backend(), config.scoring).within("--against"));
  if (baseline && !model.set.has_metric()) {
    model.set.protocol.task = baseline->set.protocol.task;
    model.set.task = baseline->set.task;
  }
  EW_TRY(check_can_score(command, model, baseline));

  // Logging in to a device takes a while, so the first samples are decoded meanwhile.
  Result<std::vector<Target>> reached = std::vector<Target>();
  const std::vector<SampleBatch> decoded = Chunks{model.set.loader}.load_during(
      [&] { reached = open_targets(config.target, backend, observer.notice); });
  const std::vector<Target> targets = EW_TRY(std::move(reached));
  std::optional<Scores::Baseline> against;
  if (baseline) against = EW_TRY(score_baseline(*baseline, observer.progress).within("--against"));

  std::vector<Result<Artifact>> artifacts;
  artifacts.reserve(targets.size());
  for (const Target& target : targets)
    artifacts.push_back(compile_for(target, opened, model.imported,
                                    {model.set.loader.input_spec.layout().normalization}, observer));
  const EvaluateArgs args{.loader = model.set.loader,
                          .task = model.set.task,
                          .progress = observer.progress,
                          .name = "eval " + opened.path.string(),
                          .concurrent_targets = std::ssize(targets),
                          .decoded = decoded};
  std::vector<Result<Evaluation>> evaluations(targets.size(), Evaluation{});
  in_parallel(targets.size(), [&](size_t i) {
    evaluations[i] = artifacts[i].ok() ? evaluate(targets[i], *artifacts[i], args) : artifacts[i].error();
  });

  ResultList<EvalResults> list;
  for (size_t i = 0; i < targets.size(); ++i) {
    const RunInfo run =
        RunInfo::of(opened.path, targets[i], artifacts[i].ok() ? *artifacts[i] : model.imported);
    if (!evaluations[i].ok()) {
      list.results.emplace_back(FailedRun{run, evaluations[i].error()});
      continue;
    }
    Scores scores{.protocol = model.set.protocol,
                  .evaluation = evaluations[i].take(),
                  .against = against,
                  .shows_classes = command.shows_classes};
    if (against) scores.evaluation.score_against(against->evaluation);

    if (!command.saved_predictions.empty())
      EW_TRY(write_file(command.saved_predictions,
                        find_task(scores.protocol.task)->predictions_file_text(scores.evaluation)));
    scores.score_check =
        EW_TRY(diagnose(model, targets[i], scores.evaluation, config.scoring, observer.progress));
    list.results.emplace_back(EvalResults{run, std::move(scores), command.saved_predictions});
  }
  return list;
}

Result<PredictionsFileResults> run_eval_on_file(const EvalCommand& command) {
  const ScoringOptions& options = command.config.scoring;
  if (!command.model.empty() || !command.against.empty() || !command.saved_predictions.empty() ||
      options.limit || !options.data.wants_labels || options.preprocess != PreprocessOptions{} ||
      options.task != TaskOptions{}) {
    return invalid("--detections are scored as they are")
        .hint("give only --data ANNOTATIONS.json, --expect and --per-class with it");
  }
  const Evaluation evaluation = EW_TRY(score_predictions_file(command.predictions_file, options.data));
  return PredictionsFileResults{command.predictions_file,
                                {.protocol = {options.data.path, evaluation.samples},
                                 .evaluation = evaluation,
                                 .score_check = ScoreCheck::of(evaluation, options.expected),
                                 .shows_classes = command.shows_classes}};
}

}  // namespace edgewise
