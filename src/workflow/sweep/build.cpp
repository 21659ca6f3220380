#include "workflow/sweep/model_sweep.h"

#include "targets/devices/host_load.h"

namespace edgewise {

Result<void> ModelSweep::build_variants() {
  // The host lock is released between steps, so that another process can benchmark.
  const auto run_and_save = [&](const std::function<void()>& work) {
    const HostBusyLock busy(sweep_.steps.observer().notice, !sweep_.steps.policy().is_dry_run);
    work();
    return sweep_.update([] {});
  };
  EW_TRY(run_and_save([&] { model_->detect_dynamic_batch(*import_step_); }));
  load_cached_variants();
  if (sweep_.cluster) EW_TRY(build_on_cluster());
  if (calibrate_step_) EW_TRY(run_and_save([&] { calibrate_if_needed(); }));
  for (size_t i = 0; i < variants_.size(); ++i) {
    EW_TRY(run_and_save([&] {
      quantize_variant(variants_[i]);
      for (Build& build : builds_) {
        if (build.variant == i) compile_build(build);
      }
    }));
  }
  samples_->calibration.release_statistics();
  return {};
}

void ModelSweep::build_only(std::optional<size_t> index) {
  model_->detect_dynamic_batch(*import_step_);
  load_cached_variants();
  SweptVariant* variant = index && *index < variants_.size() ? &variants_[*index] : nullptr;
  if (calibrate_step_ && (!variant || variant->recipe->uses_calibration())) calibrate_if_needed();
  if (variant) quantize_variant(*variant);
}

// A search times layers on a device, so it stays on this machine, as compiling does.
Result<void> ModelSweep::build_on_cluster() {
  const auto run = [&](std::vector<Submission> submissions) {
    return sweep_.cluster->run(std::move(submissions), results_.name, *samples_, sweep_.steps);
  };
  const std::optional<CalibrationDetail> detail = calibration_needed();
  if (calibrate_step_ && detail &&
      !is_calibration_cached(sweep_.steps.cache(), *model_, samples_->calibration, *detail))
    EW_TRY(run({{{RemoteTask::Kind::kCalibrate}, {calibrate_step_}}}));

  std::vector<Submission> submissions;
  for (int64_t index = 0; const SweptVariant& variant : variants_) {
    if (variant.quantize && variant.quantize->should_run() && !variant.recipe->is_mixed_precision)
      submissions.push_back({{RemoteTask::Kind::kQuantize, index}, {variant.quantize}});
    ++index;
  }
  EW_TRY(run(std::move(submissions)));
  load_cached_variants();
  return {};
}

QuantizeArgs ModelSweep::quantize_args(const SweptVariant& variant) {
  // A search times its layers on the first target, if that runs the reference back end on real hardware.
  const StepTarget& first = targets_[0];
  const bool can_time_layers = !first.failure && !first.device.is_emulated && first.backend->is_reference();
  return {*model_,
          *samples_,
          config_,
          *variant.recipe,
          variant.quant_target ? *variant.quant_target : *config_.quantize.recipe.target,
          variant.path,
          can_time_layers ? &first : host_};
}

void ModelSweep::load_cached_variants() {
  for (SweptVariant& variant : variants_) {
    if (variant.quantize && !variant.quantized)
      variant.quantized = load_cached_variant(*variant.quantize, quantize_args(variant));
  }
}

// Empty if every variant that uses the calibration is cached.
std::optional<CalibrationDetail> ModelSweep::calibration_needed() const {
  std::optional<CalibrationDetail> detail;
  if (!sweep_.steps.policy().wants(StepKind::kQuantize)) detail = CalibrationDetail::kRanges;
  for (const SweptVariant& variant : variants_) {
    if (!variant.quantized && samples_->calibration.serves(*variant.recipe))
      detail = std::max(detail.value_or(CalibrationDetail::kRanges), detail_for(*variant.recipe));
  }
  return detail;
}

void ModelSweep::calibrate_if_needed() {
  const std::optional<CalibrationDetail> detail = calibration_needed();
  if (!detail)
    return calibrate_step_->mark_cached("not needed, since no variant that is left to make uses it");
  calibrate(*calibrate_step_, *model_, samples_->calibration, *detail, config_.quantize.recipe.threads);
}

void ModelSweep::quantize_variant(SweptVariant& variant) {
  if (variant.quantize && !variant.quantized)
    variant.quantized = quantize(*variant.quantize, quantize_args(variant));
}

// Compiles from the variant's ONNX file, so that what is measured is what the user will ship.
void ModelSweep::compile_build(Build& build) {
  const SweptVariant& variant = variants_[build.variant];
  if (!build.compile || !variant.quantized) return;
  const Backend& backend = *build.target->backend;
  const Quantized& record = variant.quantized->record;

  CompileArgs args{.files = {record.model.key},
                   .inputs = model_->graph.input_ports(),
                   .options = {model_->variant_options()},
                   .target = *build.target,
                   .request = {.normalization = samples_->normalization(),
                               .log = [&](const std::string& text) { build.compile->log(text); }},
                   .path = build.path};
  if (record.weights) args.files.push_back(record.weights->key);
  args.import = [&]() -> Result<Artifact> {
    return backend.import_model(EW_TRY(Model::open(variant.path)), args.options);
  };
  args.write = [&](const Artifact& artifact) -> Result<void> {
    for (const auto& sidecar : artifact.sidecars)
      EW_TRY(sweep_.reserve(sidecar_path(build.path, sidecar.first)));
    return write_artifact(backend, artifact, build.path, model_->files);
  };
  build.compiled = compile(*build.compile, args);
}

}  // namespace edgewise
