#include "base/cpu.h"
#include "evaluation/tasks/evaluate.h"
#include "host/parallel.h"
#include "targets/devices/host_load.h"
#include "workflow/cluster/cluster.h"
#include "workflow/results/changed_samples.h"
#include "workflow/sweep/stages.h"
#include "workflow/sweep/validation.h"

namespace edgewise {
namespace {

using Trial = ModelPlan::Trial;

class Checker {
 public:
  explicit Checker(ModelPlan& plan) : plan_(plan), jobs_(plan.sweep.jobs), samples_(*plan.samples) {}

  Result<void> run() {
    const HostLoad load(plan_.sweep.request.notice, !plan_.sweep.request.is_dry);
    for (ModelPlan::Making& making : plan_.makings) trace(making);
    std::map<const Board*, std::vector<Trial*>> by_board;
    EW_TRY(plan_.sweep.update([&] {
      for (Trial& trial : plan_.trials) {
        if (recall(trial)) by_board[trial.place->board].push_back(&trial);
      }
    }));
    if (plan_.sweep.request.is_dry) return {};

    std::vector<std::vector<Trial*>> shares;
    shares.reserve(by_board.size());
    for (auto& [board, trials] : by_board) shares.push_back(std::move(trials));
    feeds_ = std::ssize(shares);
    EW_TRY(all_in_parallel(shares.size(), [&](size_t i) { return check_on_board(shares[i]); }));
    return explain();
  }

 private:
  CacheKey cache_key_of(Stage stage, const Trial& trial) const {
    CacheKey cache_key(name_of(stage));
    trial.place->describe(cache_key.add("artifact", trial.build->compiled->artifact.key), false);
    if (const Bytes& details = trial.build->compiled->facts.details; !details.empty())
      cache_key.add("details", Hash::of(details));
    if (stage == Stage::kEvaluate) samples_.describe_scoring(cache_key);
    if (stage == Stage::kValidate) {
      const Thresholds& given = plan_.request.thresholds;
      cache_key.add("model", plan_.source->key);
      cache_key.add("thresholds", "cosine {}, SQNR {}", given.min_cosine.value_or(NAN),
                    given.min_sqnr.value_or(NAN));
      cache_key.add("variant", plan_.makings[trial.making].quantized->model.key);
      samples_.describe_test_inputs(cache_key);
      if (needs_overflow_check(trial)) cache_key.add("overflow", samples_.scored_key());
    }
    return cache_key;
  }

  // Without a metric, validation has seen every sample already.
  bool needs_overflow_check(const Trial& trial) const {
    return samples_.has_metric() && plan_.makings[trial.making].recipe->scheme.weights == Numbers::kFloat16;
  }

  // It is the same for every device.
  Result<std::vector<int64_t>> overflows_of(const Trial& trial, const Graph& variant) {
    const std::lock_guard lock(overflows_mutex_);
    if (overflows_) return *overflows_;
    std::optional<Plan> emulated = EW_TRY(plan_with_emulated_fp16(variant));
    if (!emulated) return std::vector<int64_t>();
    return overflows_.emplace(
        EW_TRY(count_fp16_overflows(std::move(*emulated), samples_.scored()->loader,
                                    plan_.progress_of({trial.validate}, "float16 storage"))));
  }

  // Each is made by the first job that needs it.
  const Result<TestInputs>& test_inputs() {
    std::call_once(has_test_inputs_, [&] { test_inputs_ = samples_.test_inputs(); });
    return *test_inputs_;
  }
  Result<std::shared_ptr<FloatReference>> float_reference() {
    std::call_once(has_reference_, [&] {
      reference_ = test_inputs().ok() ? FloatReference::of(plan_.source->variants.graph, *test_inputs())
                                      : test_inputs().error();
    });
    return *reference_;
  }

  void trace(ModelPlan::Making& making) {
    if (!making.trace || !making.quantized) return;
    CacheKey cache_key("validate layers");
    samples_.describe_test_inputs(
        cache_key.add("model", plan_.source->key).add("variant", making.quantized->model.key));
    if (making.quantized->weights) cache_key.add("weights", making.quantized->weights->key);
    using Errors = std::vector<LayerError>;
    making.layer_errors =
        jobs_
            .recall_or_perform<Errors>(
                *making.trace, cache_key,
                [&]() -> Result<Errors> {
                  const VariantSource& source = plan_.source->variants;
                  const Graph variant = EW_TRY(source.read(making.path));
                  std::optional<Graph> equalized;
                  if (making.equalized)
                    equalized = EW_TRY(EW_TRY(Model::parse(*making.equalized, making.path)).to_graph());
                  return layer_errors(variant, equalized ? *equalized : source.graph,
                                      EW_TRY(Result(test_inputs())), *plan_.host->target,
                                      plan_.progress_of({making.trace}, making.recipe->name));
                })
            .value_or(Errors());
    making.equalized.reset();
  }

  void enter(const Trial& trial, const std::optional<Evaluation>& evaluation) {
    if (trial.place == plan_.host) plan_.on_host[trial.making] = evaluation;
    if (trial.row) trial.row->evaluation = evaluation;
  }

  // Takes what the cache has. Returns whether the device has work left.
  bool recall(const Trial& trial) {
    if (!trial.build->compiled || trial.place->failure) return false;
    if (trial.validate)
      trial.row->validation =
          jobs_.recall<Validation>(*trial.validate, cache_key_of(Stage::kValidate, trial));
    // It names the samples that it skipped, which may have moved since.
    const auto has_right_names = [&](const Evaluation& kept) {
      return std::ranges::all_of(kept.skipped, [&](const SkippedSample& s) {
        return s.error.message().starts_with(samples_.scored()->loader.dataset->name(s.index));
      });
    };
    if (trial.evaluate)
      enter(trial, jobs_.recall<Evaluation>(*trial.evaluate, cache_key_of(Stage::kEvaluate, trial),
                                            has_right_names));
    const auto is_left = [](const Job* job) { return job && job->is_due(); };
    const bool has_checks = is_left(trial.validate) || is_left(trial.evaluate);
    // A board may have dropped the file since. It is then sent again when it is loaded.
    if (trial.send && !has_checks) jobs_.recall<bool>(*trial.send, cache_key_of(Stage::kSend, trial));
    return has_checks || is_left(trial.send);
  }

  void send(const Trial& trial) {
    jobs_.perform<bool>(*trial.send, cache_key_of(Stage::kSend, trial), [&]() -> Result<bool> {
      const Blob blob(Blob::Kind::kModel, trial.build->artifact->file.bytes());
      return on_any_board<bool>(*trial.place->target, [&](const Target& target) -> Result<bool> {
        const int64_t before = target.device->traffic().model_bytes;
        EW_TRY(target.device->with_session(
            Access::kShared, [&](const DeviceSession& visit) { return visit.link.store(blob); }));
        jobs_.log(*trial.send, fmt::format("sent {} bytes", target.device->traffic().model_bytes - before));
        return true;
      });
    });
  }

  std::optional<Validation> validate(const Trial& trial) {
    return jobs_.perform<Validation>(
        *trial.validate, cache_key_of(Stage::kValidate, trial), [&]() -> Result<Validation> {
          const std::shared_ptr<FloatReference> reference = EW_TRY(float_reference());
          const Graph variant = EW_TRY(plan_.source->variants.read(plan_.makings[trial.making].path));
          Validation found = EW_TRY(on_any_board<Validation>(*trial.place->target, [&](const Target& target) {
            return reference->validate(target, *trial.build->artifact, variant, plan_.request.thresholds,
                                       plan_.progress_of({trial.validate}, trial.row->recipe));
          }));
          if (needs_overflow_check(trial))
            add_fp16_overflows(EW_TRY(overflows_of(trial, variant)),
                               samples_.scored()->loader.dataset->size(), found);
          for (const OutputCheck& output : found.outputs)
            jobs_.log(*trial.validate,
                      fmt::format("output '{}': cosine {:.6f}, SQNR {:.1f} dB", output.port.name,
                                  output.similarity.cosine(), output.similarity.sqnr_db()));

          return found;
        });
  }

  // The variants of one place go together, so that the samples are decoded and sent once.
  Result<void> evaluate(const std::vector<Trial*>& all, const Place& place) {
    std::vector<const Trial*> trials;
    std::vector<const Job*> begun;
    std::vector<Artifact> artifacts;
    for (const Trial* trial : all) {
      if (trial->place != &place || !trial->evaluate ||
          !jobs_.begin(*trial->evaluate, cache_key_of(Stage::kEvaluate, *trial)))
        continue;
      trials.push_back(trial);
      begun.push_back(trial->evaluate);
      artifacts.push_back(*trial->build->artifact);
    }
    if (trials.empty()) return {};
    const DataLoader& loader = samples_.scored()->loader;
    std::deque<Journal> journals = journals_for("sweep", plan_.results.model, loader, {&*place.target, 1});
    if (plan_.sweep.request.is_fresh) journals[0].forget_earlier();
    InferenceOptions options{loader, journals[0], plan_.progress_of(begun, place.board->name), feeds_};
    if (plan_.sweep.request.uses_cluster() && &place == plan_.host) EW_TRY(share_out(trials, options));
    std::vector<Result<Evaluation>> found =
        evaluate_variants(*place.target, artifacts, samples_.scored()->task, options);
    const bool may_resume = std::ranges::any_of(
        found, [](const auto& one) { return !one.ok() && one.error().kind() == ErrorKind::kDevice; });
    EW_TRY(plan_.sweep.update([&] {
      for (size_t i = 0; i < trials.size(); ++i)
        enter(*trials[i], finish_evaluation(*trials[i]->evaluate, std::move(found[i])));
    }));
    if (!may_resume) journals[0].discard();
    return {};
  }

  Result<void> share_out(const std::vector<const Trial*>& trials, InferenceOptions& options) const {
    std::vector<SharedScoring> shared;
    shared.reserve(trials.size());
    for (const Trial* trial : trials)
      shared.push_back(
          {trial->evaluate,
           {trial->build->compiled->artifact.key, cache_key_of(Stage::kEvaluate, *trial).key()}});
    options.done_elsewhere = [this, shared](size_t variant, int64_t chunk) {
      return scored_on_cluster(plan_.sweep.cache, shared[variant].variant, chunk);
    };
    return delegate_scoring(plan_, shared);
  }

  std::optional<Evaluation> finish_evaluation(Job& job, Result<Evaluation> found) {
    if (!found.ok()) return jobs_.finish(job, std::move(found));
    const int64_t resumed = std::exchange(found->resumed, 0);  // it is of this run alone
    jobs_.log(job, fmt::format("scored {} samples, {} of them earlier, and skipped {}", found->samples,
                               resumed, found->skipped.size()));
    if (!found->metrics.empty())
      jobs_.log(job, fmt::format("{}: {}", found->primary().key, found->primary().value));
    std::optional<Evaluation> evaluation = jobs_.finish(job, std::move(found));
    evaluation->resumed = resumed;
    return evaluation;
  }

  Result<void> check_on_board(const std::vector<Trial*>& trials) {
    for (const Trial* trial : trials) {
      if (trial->send) send(*trial);
      if (!trial->validate || trial->row->validation) continue;
      const std::optional<Validation> validation = validate(*trial);
      EW_TRY(plan_.sweep.update([&] { trial->row->validation = validation; }));
    }
    for (const Place& place : plan_.places) EW_TRY(evaluate(trials, place));
    return plan_.sweep.update([] {});
  }

  // Which samples changed, and why the float model's score is low if it is.
  Result<void> explain() {
    if (!plan_.on_host[0]) return {};
    const TestSet& set = *samples_.scored();
    const Evaluation& baseline = *plan_.on_host[0];
    const Trial& reference = *std::ranges::find_if(
        plan_.trials, [&](const Trial& t) { return t.making == 0 && t.place == plan_.host; });
    const EvaluatedModel model{*plan_.host->target, *reference.build->artifact, set, baseline};
    const ScoreCheck score_check = EW_TRY(
        check_score(model, plan_.request.scoring, plan_.progress_of({}, plan_.chosen_recipes[0]->name)));
    return plan_.sweep.update([&] {
      plan_.results.score_check = score_check;
      record_changed_samples(plan_.results, baseline, set.loader, plan_.request.thumbnails);
    });
  }

  ModelPlan& plan_;
  JobList& jobs_;
  const SweepSamples& samples_;

  int64_t feeds_ = 1;
  std::mutex overflows_mutex_;
  std::optional<std::vector<int64_t>> overflows_;
  std::once_flag has_test_inputs_, has_reference_;
  std::optional<Result<TestInputs>> test_inputs_;
  std::optional<Result<std::shared_ptr<FloatReference>>> reference_;
};

}  // namespace

Result<void> check_variants(ModelPlan& plan) { return Checker(plan).run(); }

}  // namespace edgewise
