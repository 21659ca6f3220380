#include "workflow/sweep/model_sweep.h"

#include "host/parallel.h"
#include "targets/devices/host_load.h"
#include "workflow/results/changed_samples.h"
#include "workflow/steps/evaluate.h"

namespace edgewise {

// Holds what the devices' threads share.
class ModelSweep::Evaluator {
 public:
  explicit Evaluator(ModelSweep& owner)
      : owner_(owner),
        sweep_(owner.sweep_),
        config_(owner.config_),
        model_(*owner.model_),
        samples_(*owner.samples_) {}

  Result<void> run() {
    const bool is_dry_run = sweep_.steps.policy().is_dry_run;
    const HostBusyLock busy(sweep_.steps.observer().notice, !is_dry_run);
    for (SweptVariant& variant : owner_.variants_) validate_layers(variant);

    std::map<std::string, std::vector<const Run*>> by_device;
    EW_TRY(sweep_.update([&] {
      for (const Run& run : owner_.runs_) {
        if (load_cached(run)) by_device[run.target->device.name].push_back(&run);
      }
    }));
    if (is_dry_run) return {};

    devices_ = std::ssize(by_device);
    EW_TRY(all_in_parallel(
        by_device.size(), [&](int64_t i) { return run_on_device(std::next(by_device.begin(), i)->second); }));
    return diagnose_and_compare();
  }

 private:
  CacheKey key_of(StepKind kind, const Run& run) const {
    CacheKey key(name_of(kind));
    run.target->add_to_key(key.add("artifact", run.artifact_key()));
    if (const Bytes& details = run.artifact().details; !details.empty())
      key.add("details", Hash::of(details));
    if (kind == StepKind::kEvaluate) samples_.add_scoring_to_key(key);
    if (kind == StepKind::kValidate) {
      key.add("model", model_.key).add("variant", owner_.variants_[run.variant].quantized->record.model.key);
      key.add("thresholds", "cosine {}, SQNR {}", config_.thresholds.min_cosine.value_or(NAN),
              config_.thresholds.min_sqnr.value_or(NAN));
      samples_.add_test_inputs_to_key(key);
      if (needs_overflow_check(run)) key.add("overflow", samples_.scored_key());
    }
    return key;
  }

  // Without a metric, validation has seen every sample already.
  bool needs_overflow_check(const Run& run) const {
    return samples_.has_metric() &&
           owner_.variants_[run.variant].recipe->scheme.weights == QuantType::kFloat16;
  }

  // The inputs, the reference and the overflows are the same for every device, so each is made once.
  Result<TestInputs> test_inputs() {
    const std::lock_guard lock(mutex_);
    if (!test_inputs_) test_inputs_ = EW_TRY(samples_.test_inputs());
    return *test_inputs_;
  }
  Result<Reference> float_reference() {
    const std::lock_guard lock(mutex_);
    const Graph& graph = model_.graph;
    if (!reference_)
      reference_ = memoized(EW_TRY(
          network_reference({&graph}, graph.input_ports(), graph.output_ports(), /*is_self_check=*/false)));
    return *reference_;
  }
  Result<std::vector<int64_t>> fp16_overflows(const Graph& variant, const Progress& progress) {
    const std::lock_guard lock(mutex_);
    if (!overflows_) overflows_ = EW_TRY(count_fp16_overflows(variant, samples_.scored->loader, progress));
    return *overflows_;
  }

  void validate_layers(SweptVariant& variant) {
    if (!variant.validate_layers || !variant.quantized) return;
    const Quantized& record = variant.quantized->record;
    CacheKey key("validate layers");
    samples_.add_test_inputs_to_key(key.add("model", model_.key).add("variant", record.model.key));
    if (record.weights) key.add("weights", record.weights->key);

    using Errors = std::vector<LayerError>;
    const std::optional<FileBytes> equalized = std::exchange(variant.quantized->equalized, {});
    const auto compare = [&]() -> Result<Errors> {
      const Graph reference =
          equalized ? EW_TRY(EW_TRY(Model::parse(*equalized, variant.path)).to_graph()) : model_.graph;
      return layer_errors(EW_TRY(model_.read_variant(variant.path)), reference, EW_TRY(test_inputs()),
                          *owner_.host_->probed, variant.validate_layers->progress());
    };
    variant.layer_errors = variant.validate_layers->load_or_run<Errors>(key, compare).value_or(Errors());
  }

  void record(const Run& run, const std::optional<Evaluation>& evaluation) {
    if (run.target == owner_.host_) owner_.on_host_[run.variant] = evaluation;
    if (run.row) run.row->evaluation = evaluation;
  }

  // Loads the run's cached results. Returns whether the device has work left.
  bool load_cached(const Run& run) {
    if (!run.build->compiled || run.target->failure) return false;
    if (run.validate)
      run.row->validation = run.validate->load_cached<Validation>(key_of(StepKind::kValidate, run));
    // An evaluation names the samples that it skipped, whose files may have moved since.
    const auto has_current_names = [&](const Evaluation& cached) {
      return std::ranges::all_of(cached.skipped, [&](const SkippedSample& sample) {
        return sample.error.message().starts_with(samples_.scored->loader.dataset->name(sample.index));
      });
    };
    if (run.evaluate)
      record(run, run.evaluate->load_cached<Evaluation>(key_of(StepKind::kEvaluate, run), has_current_names));

    const auto should_run = [](const Step* step) { return step && step->should_run(); };
    const bool has_checks = should_run(run.validate) || should_run(run.evaluate);
    // If the device has dropped the file since, it is sent again when it is loaded.
    if (run.send && !has_checks) run.send->load_cached<bool>(key_of(StepKind::kSend, run));
    return has_checks || should_run(run.send);
  }

  Result<void> run_on_device(const std::vector<const Run*>& runs) {
    for (const Run* run : runs) {
      if (run->send) run->send->run<bool>(key_of(StepKind::kSend, *run), [&] { return send(*run); });
      if (!run->validate || run->row->validation) continue;
      const auto validation = run->validate->run<Validation>(key_of(StepKind::kValidate, *run),
                                                             [&] { return validate_run(*run); });
      EW_TRY(sweep_.update([&] { run->row->validation = validation; }));
    }
    for (const StepTarget& target : owner_.targets_) EW_TRY(evaluate_on(target, runs));
    return sweep_.update([] {});
  }

  static Result<bool> send(const Run& run) {
    const Blob blob(Blob::Kind::kModel, run.artifact().file.bytes());
    return on_any_replica<bool>(*run.target->probed, [&](const Target& target) -> Result<bool> {
      const int64_t before = target.device->traffic().model_bytes;
      EW_TRY(target.device->with_session(
          Access::kShared, [&](const DeviceSession& session) { return session.link.store(blob); }));
      run.send->log(fmt::format("sent {} bytes", target.device->traffic().model_bytes - before));
      return true;
    });
  }

  Result<Validation> validate_run(const Run& run) {
    const Graph variant = EW_TRY(model_.read_variant(owner_.variants_[run.variant].path));
    const TestInputs inputs = EW_TRY(test_inputs());
    const Reference reference = EW_TRY(float_reference());
    const Progress progress = run.validate->progress();
    const auto on_target = [&](const Target& replica) {
      return validate(replica, {run.artifact(), {&variant}, reference, inputs, config_.thresholds}, progress);
    };
    Validation validation =
        EW_TRY(on_any_replica<ValidationOutcome>(*run.target->probed, on_target)).validation;
    if (needs_overflow_check(run))
      add_fp16_overflows(EW_TRY(fp16_overflows(variant, progress)), samples_.scored->loader.dataset->size(),
                         validation);
    for (const OutputCheck& output : validation.outputs)
      run.validate->log(fmt::format("output '{}': cosine {:.6f}, SQNR {:.1f} dB", output.port.name,
                                    output.similarity.cosine(), output.similarity.sqnr_db()));
    return validation;
  }

  Result<void> evaluate_on(const StepTarget& target, const std::vector<const Run*>& all) {
    std::vector<const Run*> runs;
    std::vector<Step*> steps;
    std::vector<Artifact> artifacts;
    std::vector<RemoteTask::Scored> keys;
    for (const Run* run : all) {
      if (run->target != &target || !run->evaluate) continue;
      const CacheKey key = key_of(StepKind::kEvaluate, *run);
      if (!run->evaluate->begin(key)) continue;
      runs.push_back(run);
      steps.push_back(run->evaluate);
      artifacts.push_back(run->artifact());
      keys.push_back({run->artifact_key(), key.key()});
    }
    if (runs.empty()) return {};

    EvaluateArgs args{.loader = samples_.scored->loader,
                      .task = samples_.scored->task,
                      .progress = sweep_.steps.progress_of(steps, owner_.with_model_name(target.device.name)),
                      .name = "sweep " + owner_.results_.model,
                      .ignores_cache = config_.ignores_cache,
                      .concurrent_targets = devices_};
    if (sweep_.cluster && &target == owner_.host_ && Cluster::can_score(*target.probed, args.task)) {
      EW_TRY(sweep_.cluster->run(shards_to_score(keys, steps, *target.probed, samples_), owner_.results_.name,
                                 samples_, sweep_.steps));
      args.cluster_predictions = [&](size_t i, int64_t chunk) {
        return scored_on_cluster(sweep_.steps.cache(), keys[i], chunk);
      };
    }
    std::vector<Result<Evaluation>> evaluations = evaluate(*target.probed, artifacts, args);
    return sweep_.update([&] {
      for (size_t i = 0; i < runs.size(); ++i)
        record(*runs[i], finish_evaluation(*steps[i], std::move(evaluations[i])));
    });
  }

  static std::optional<Evaluation> finish_evaluation(Step& step, Result<Evaluation> result) {
    if (!result.ok()) return step.finish(std::move(result));
    const int64_t resumed = std::exchange(result->resumed, 0);  // differs between runs, so it is not cached
    step.log(fmt::format("scored {} samples, {} of them earlier, and skipped {}", result->samples, resumed,
                         result->skipped.size()));
    if (!result->metrics.empty())
      step.log(fmt::format("{}: {}", result->primary().key, result->primary().value));
    std::optional<Evaluation> evaluation = step.finish(std::move(result));
    evaluation->resumed = resumed;
    return evaluation;
  }

  // A diagnosis runs thousands of inferences, so it is cached like the evaluation that called for it.
  Result<ScoreCheck> check_baseline(const Run& run, const Evaluation& baseline, const Progress& progress) {
    const EvaluatedModel model{*run.target->probed, run.artifact(), *samples_.scored, baseline};
    ScoreCheck check = ScoreCheck::of(baseline, config_.scoring.expected);
    if (!needs_diagnosis(model, config_.scoring)) return check;

    CacheKey key = key_of(StepKind::kEvaluate, run);
    for (const DatasetPtr& round : diagnosis_samples(model.set))
      key.add("diagnosis", hash_samples_and_labels(*round, progress));
    StepCache& cache = sweep_.steps.cache();
    if (!config_.ignores_cache) check.diagnosis = cache.read_record<Diagnosis>(key.key());
    if (check.diagnosis) return check;
    check = EW_TRY(check_score(model, config_.scoring, progress));
    cache.write(key.key(), Serializer::encode(*check.diagnosis));
    return check;
  }

  // Diagnoses a low score of the float model, and finds the samples whose prediction each variant changes.
  Result<void> diagnose_and_compare() {
    if (!owner_.on_host_[0]) return {};
    const TestSet& set = *samples_.scored;
    const Evaluation& baseline = *owner_.on_host_[0];
    const Run& run = *std::ranges::find_if(
        owner_.runs_, [&](const Run& r) { return r.variant == 0 && r.target == owner_.host_; });
    const Progress progress = sweep_.steps.progress_of({}, owner_.with_model_name(owner_.recipes_[0]->name));
    const ScoreCheck score_check = EW_TRY(check_baseline(run, baseline, progress));

    return sweep_.update([&] {
      owner_.results_.score_check = score_check;
      record_changed_samples(owner_.results_, baseline, set.loader, config_.sweep.thumbnails);
    });
  }

  ModelSweep& owner_;
  const SweepContext& sweep_;
  const Config& config_;
  const ImportedModel& model_;
  const Samples& samples_;
  int64_t devices_ = 1;  // that are at work at once

  std::mutex mutex_;  // guards the members below
  std::optional<TestInputs> test_inputs_;
  std::optional<Reference> reference_;
  std::optional<std::vector<int64_t>> overflows_;
};

Result<void> ModelSweep::validate_and_evaluate() { return Evaluator(*this).run(); }

}  // namespace edgewise
