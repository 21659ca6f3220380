#include "workflow/sweep/model_sweep.h"

#include "workflow/results/verdict.h"

namespace edgewise {

Result<void> ModelSweep::run() {
  if (!samples_) return {};
  EW_TRY(build_variants());
  EW_TRY(validate_and_evaluate());
  EW_TRY(time_variants());
  samples_.reset();
  model_.reset();
  return {};
}

void ModelSweep::update_rows() {
  for (const Run& run : runs_) {
    if (!run.row) continue;
    VariantResult& row = *run.row;
    const SweptVariant& variant = variants_[run.variant];
    const Build& build = *run.build;
    if (variant.quantized && !row.quantized)
      std::tie(row.model, row.quantized) = std::tie(variant.path, variant.quantized->record);
    if (build.compiled && !row.compiled)
      std::tie(row.artifact, row.compiled) = std::tie(build.path, build.compiled->record);
    if (run.planned->target && row.notes.empty() && !run.planned->device.is_emulated &&
        !run.planned->is_timed)
      row.notes.push_back(run.planned->target->why_not_timed + ", so it is not timed");
    if (row.layer_errors.empty()) row.layer_errors = variant.layer_errors;

    row.is_finished = true;
    for (const Step* step : {import_step_, variant.quantize, build.compile, run.send, run.validate,
                             run.evaluate, run.benchmark, variant.validate_layers}) {
      if (!step) continue;
      const Job job = step->job();
      row.is_finished = row.is_finished && !job.should_run();
      if (job.failure && !job.is_optional && !row.failure) row.failure = job.failure;
      if (job.status != JobStatus::kFailed || !job.is_optional || run.planned->failure) continue;
      const std::string note =
          fmt::format("its {} were not validated: {}", step == variant.validate_layers ? "layers" : "outputs",
                      job.failure->message());
      if (std::ranges::count(row.notes, note) == 0) row.notes.push_back(note);
    }
  }
  judge_variants(results_, on_host_);
}

std::vector<Path> ModelSweep::files_made(const OutputFolder& folder) const {
  std::vector<Path> files;
  for (const SweptVariant& variant : variants_) {
    if (variant.quantized) files.push_back(variant.path);
    if (variant.quantized && variant.quantized->record.weights)
      files.push_back(external_data_path(variant.path));
  }
  for (const Build& build : builds_) {
    // An artifact for a device that is now out of reach still holds, if its variant is the same.
    const SweptVariant& variant = variants_[build.variant];
    if (build.planned->failure && variant.quantized && folder.is_unchanged(variant.path))
      files.push_back(build.path);
    if (!build.compiled) continue;
    files.push_back(build.path);
    for (const auto& sidecar : build.compiled->record.sidecars)
      files.push_back(sidecar_path(build.path, sidecar.first));
  }
  return files;
}

}  // namespace edgewise
