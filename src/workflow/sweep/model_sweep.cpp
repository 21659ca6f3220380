#include "workflow/sweep/model_sweep.h"

#include "workflow/results/notes.h"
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

std::vector<Path> ModelSweep::Build::sidecar_paths() const {
  std::vector<Path> paths;
  for (const auto& sidecar : compiled->record.sidecars) paths.push_back(sidecar_path(path, sidecar.first));
  return paths;
}

void ModelSweep::update_rows() {
  for (const Run& run : runs_) {
    if (!run.row) continue;
    VariantResult& row = *run.row;
    const SweptVariant& variant = variants_[run.variant];
    const Build& build = *run.build;
    if (variant.quantized && !row.quantized)
      std::tie(row.model, row.quantized) = std::tie(variant.path, variant.quantized->record);
    if (build.compiled && !row.compiled) {
      std::tie(row.artifact, row.compiled) = std::tie(build.path, build.compiled->record);
      row.other_files = build.sidecar_paths();
    }
    if (run.target->probed && row.notes.empty() && !run.target->device.is_emulated && !run.target->is_timed)
      row.notes.push_back(run.target->probed->why_not_timed + ", so it is not timed");
    if (row.layer_errors.empty()) row.layer_errors = variant.layer_errors;

    row.is_finished = true;
    for (const Step* step : {import_step_, variant.quantize, build.compile, run.send, run.validate,
                             run.evaluate, run.benchmark, variant.validate_layers}) {
      if (!step) continue;
      const StepSummary summary = step->summary();
      row.is_finished = row.is_finished && !summary.should_run();
      if (summary.failure && !summary.is_optional && !row.failure) row.failure = summary.failure;
      if (summary.status != StepStatus::kFailed || !summary.is_optional || run.target->failure) continue;
      const std::string note =
          fmt::format("the {} were not validated: {}", step == variant.validate_layers ? "layers" : "outputs",
                      summary.failure->message());
      if (std::ranges::count(row.notes, note) == 0) row.notes.push_back(note);
    }
  }
  judge_variants(results_, on_host_);
  write_notes(results_);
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
    if (build.target->failure && variant.quantized && folder.is_unchanged(variant.path))
      files.push_back(build.path);
    if (!build.compiled) continue;
    files.push_back(build.path);
    std::ranges::copy(build.sidecar_paths(), std::back_inserter(files));
  }
  return files;
}

}  // namespace edgewise
