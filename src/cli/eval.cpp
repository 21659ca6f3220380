#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/output.h"
#include "cli/shared_flags.h"
#include "cli/target_flags.h"
#include "engine/plan/plan_file.h"
#include "evaluation/tasks/detection/coco_results.h"
#include "evaluation/tasks/evaluate.h"
#include "evaluation/tasks/final_softmax.h"
#include "host/parallel.h"
#include "targets/backends/backend.h"

namespace edgewise::cli {
namespace {

using Metadata = decltype(ModelPorts::metadata);

// A plan has no metadata, and other quantizers may drop it, so each of two models falls back on the other's.
Metadata metadata_of(const OpenedModel& opened, const OpenedModel* other) {
  Metadata all;
  for (const OpenedModel* source : {&opened, other}) {
    if (source && source->model) std::ranges::copy(source->model->metadata(), std::back_inserter(all));
  }
  return all;
}

// A model, ready to be scored.
struct Entrant {
  OpenedModel opened;
  Artifact artifact;
  TestSet set;

  static Result<Entrant> of(OpenedModel opened, const Backend& backend, const ScoringOptions& options,
                            const Metadata& metadata) {
    Artifact artifact = EW_TRY(opened.build(backend));
    EW_TRY(artifact.check_outputs_fixed().within("{}", opened.path.string()));
    const bool has_softmax =
        backend.runs_plans && ends_in_softmax(EW_TRY(parse_plan_description(artifact.file)));
    TestSet set = EW_TRY(TestSet::open(options, {artifact.inputs, artifact.outputs, metadata, has_softmax}));
    if (!set.method.preprocess) EW_TRY(refuse_preprocessing(options.preprocess, options.data.path));
    return Entrant{std::move(opened), std::move(artifact), std::move(set)};
  }
};

class EvalCommand : public Command {
 public:
  Help help() const override {
    return {"eval", "Measure a classifier's or a detector's accuracy",
            "edgewise eval model.onnx --data val/ --labels val.txt --preprocess imagenet"};
  }

  bool is_heavy() const override { return true; }

  void declare(Flags& flags) override {
    model_.declare_path(flags, /*required=*/false);
    scoring_.declare_data(flags);
    flags.text({"--against", "MODEL", "The float model: give the change from it, or the agreement with it"},
               against_);
    flags.toggle("--per-class", "Print each class's figures, which --json always has", per_class_);
    flags.text({"--save-detections", "FILE", "Write the boxes as COCO results"}, saved_detections_);
    flags.text({"--detections", "FILE", "Score these COCO results, in place of a model"}, detections_);
    scoring_.declare_options(flags);
    model_.declare_options(flags);
    target_.declare(flags, TargetFlags::Takes::kDevicesThatMayShare);
  }

  Result<Outcome> run(Console& console) override {
    options_ = scoring_.options();
    if (!detections_.empty()) return score_detections(console);
    if (!model_.has_path())
      return invalid("MODEL is required").hint("or score a file of boxes with --detections");
    const Backend& backend = *EW_TRY(target_.backend());
    const OpenedModel opened = EW_TRY(model_.open(backend));
    std::optional<OpenedModel> other;
    if (!against_.empty()) other = EW_TRY(model_.open(against_, reference_backend()));
    Entrant entrant =
        EW_TRY(Entrant::of(opened, backend, options_, metadata_of(opened, other ? &*other : nullptr)));
    std::optional<Entrant> rival;
    if (other)
      rival = EW_TRY(Entrant::of(*other, reference_backend(), options_, metadata_of(*other, &opened))
                         .within("--against"));
    if (rival && !entrant.set.has_metric()) {
      entrant.set.method.task = rival->set.method.task;
      entrant.set.task = rival->set.task;
    }
    EW_TRY(check_request(entrant, rival));

    Result<std::vector<Target>> reached = std::vector<Target>();
    const std::vector<SampleBatch> decoded =
        Chunks{entrant.set.loader}.load_during([&] { reached = target_.open(console.notice()); });
    const std::vector<Target> targets = EW_TRY(std::move(reached));
    if (rival)
      comparison_.emplace(Scores::Baseline{rival->opened.path}).evaluation =
          EW_TRY(score_on_host(*rival, console).within("--against"));

    const CompileRequest fitting{entrant.set.loader.input_spec.layout().normalization};
    for (const Target& target : targets)
      fitted_.push_back(fit_or_recall(entrant.artifact, target, fitting, console.notice())
                            .within("{}", entrant.opened.path.string()));
    std::deque<Journal> journals = journals_for("eval", entrant.opened.path, entrant.set.loader, targets);
    std::vector<Result<Evaluation>> evaluations(targets.size(), Evaluation{});
    in_parallel(targets.size(), [&](size_t i) {
      const InferenceOptions inference{entrant.set.loader, journals[i], console.progress(),
                                       std::ssize(targets), decoded};
      evaluations[i] =
          fitted_[i].ok()
              ? std::move(evaluate_variants(targets[i], {&*fitted_[i], 1}, entrant.set.task, inference)[0])
              : fitted_[i].error();
    });
    const Outcome outcome = EW_TRY(report(entrant, targets, std::move(evaluations), console));
    for (Journal& journal : journals) journal.discard();
    return outcome;
  }

 private:
  Result<void> check_request(const Entrant& entrant, const std::optional<Entrant>& rival) const {
    if (entrant.opened.artifact && (!rival || rival->opened.artifact))
      EW_TRY(model_.suit_an_artifact().within("{}", entrant.opened.path.string()));
    if (saved_detections_.empty()) {
      // This says why a model cannot be scored on its labels.
      if (entrant.set.whole->labelled() && !entrant.set.has_metric())
        EW_TRY(Task::of(entrant.artifact.outputs, entrant.set.loader, options_.task));
      if (entrant.set.whole->labelled() || rival)
        return entrant.set.has_metric() ? Result<void>() : lacks_task_metric();
      return invalid("{}: has no labels", options_.data.path.string())
          .hint("give them with --labels, or measure agreement with the float model with --against");
    }
    if (entrant.set.method.decoder.is_null()) return invalid("--save-detections needs a --decoder");
    if (target_.gives_a_list()) return invalid("--save-detections takes the boxes of one device");
    EW_TRY(check_output(saved_detections_, entrant.opened.files));
    if (rival) EW_TRY(refuse_overwrite(saved_detections_, rival->opened.files));
    return refuse_overwrite(saved_detections_,
                            files_read(*entrant.set.whole, options_.preprocess, options_.data.classes_file));
  }

  Result<Evaluation> score_on_host(const Entrant& entrant, Console& console) const {
    const Target host = EW_TRY(Target::host());
    std::deque<Journal> journal =
        journals_for("eval --against", entrant.opened.path, entrant.set.loader, {&host, 1});
    Evaluation evaluation =
        EW_TRY(std::move(evaluate_variants(host, {&entrant.artifact, 1}, entrant.set.task,
                                           {entrant.set.loader, journal[0], console.progress()})[0]));
    journal[0].discard();
    evaluation.score_against(evaluation);
    return evaluation;
  }

  // Diagnosis tries dozens of guesses, so it does that on our CPU engine, where it can.
  Result<ScoreCheck> examine(const Entrant& entrant, const Target& target, const Evaluation& evaluation,
                             const Progress& progress) const {
    if (target.backend->is_reference())
      return check_score({target, entrant.artifact, entrant.set, evaluation}, options_, progress);
    const ScoreCheck score_check = ScoreCheck::of(evaluation, options_.expected);
    if (!score_check.falls_short && !evaluation.is_near_chance) return score_check;
    const Result<Artifact> plan = entrant.opened.build(reference_backend());
    if (!plan.ok()) return score_check;
    const Target host = EW_TRY(Target::host());
    return check_score({host, *plan, entrant.set, evaluation}, options_, progress);
  }

  Result<Outcome> report(const Entrant& entrant, std::span<const Target> targets,
                         std::vector<Result<Evaluation>> evaluations, Console& console) {
    ResultList<EvalResults> list;
    bool falls_short = false;
    for (size_t i = 0; i < targets.size(); ++i) {
      const auto run = [&] {
        return RunInfo::of(entrant.opened.path, targets[i], fitted_[i].ok() ? *fitted_[i] : entrant.artifact);
      };
      if (!evaluations[i].ok()) {
        list.results.emplace_back(FailedRun{run(), evaluations[i].error()});
        continue;
      }
      Scores scores{.method = entrant.set.method,
                    .evaluation = evaluations[i].take(),
                    .against = comparison_,
                    .shows_classes = per_class_};
      if (scores.against) scores.evaluation.score_against(scores.against->evaluation);
      if (!saved_detections_.empty())
        EW_TRY(write_file(saved_detections_, as_coco_results(scores.evaluation)));
      scores.score_check = EW_TRY(examine(entrant, targets[i], scores.evaluation, console.progress()));
      falls_short = falls_short || scores.score_check.falls_short;
      list.results.emplace_back(EvalResults{run(), std::move(scores), saved_detections_});
    }
    EW_TRY(console.print(list, target_.gives_a_list()));
    return falls_short ? Outcome::kThresholdMissed : Outcome::kDone;
  }

  Result<Outcome> score_detections(Console& console) const {
    const DataSource& data = options_.data;
    if (model_.has_path() || !against_.empty() || !saved_detections_.empty() || options_.limit ||
        !data.wants_labels || options_.preprocess != PreprocessOptions{} ||
        options_.task.decoder != DecoderOptions{} || options_.task.mapping != ClassMapping{}) {
      return invalid("--detections are scored as they are")
          .hint("give only --data ANNOTATIONS.json, --expect and --per-class with it");
    }
    const Evaluation evaluation = EW_TRY(evaluate_detections(detections_, data));
    Scores scores{
        .method = {data.path, evaluation.samples}, .evaluation = evaluation, .shows_classes = per_class_};
    scores.score_check = ScoreCheck::of(scores.evaluation, options_.expected);
    EW_TRY(console.print(DetectionResults{detections_, scores}));
    return scores.score_check.falls_short ? Outcome::kThresholdMissed : Outcome::kDone;
  }

  ModelFlags model_{ModelFlags::Takes::kEitherOfTwo};
  TargetFlags target_;
  ScoringFlags scoring_;
  std::string against_, detections_, saved_detections_;
  bool per_class_ = false;
  ScoringOptions options_;
  std::optional<Scores::Baseline> comparison_;
  std::vector<Result<Artifact>> fitted_;  // for each target
};

}  // namespace

std::unique_ptr<Command> eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace edgewise::cli
