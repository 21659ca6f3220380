#include "cli/shared_flags.h"

#include "base/text.h"
#include "measure/calibration.h"

namespace edgewise::cli {

void DataFlags::declare(Flags& flags) {
  flags.text({"--data", "PATH", "A folder of images, a label list, a CIFAR batch or IDX images", true}, path);
  flags.text({"--labels", "FILE", "The labels, where they are not in the usual place"}, labels);
  flags.integer({"--limit", "N", "Score a seeded sample of N"}, limit, 1);
}

void CalibrationFlags::declare(Flags& flags, const std::string& help) {
  flags.text({"--calib", "PATH", help}, path);
  flags.integer(
      {"--calib-samples", "N",
       fmt::format("Calibrate on a seeded sample of at most N (default {})", kDefaultCalibrationSamples)},
      samples, 1);
}

int64_t CalibrationFlags::most_samples() const { return samples.value_or(kDefaultCalibrationSamples); }

void PreprocessFlags::declare(Flags& flags) {
  flags.group("Preprocessing (the other flags override the preset)");
  flags.text({"--preprocess", "PRESET", "As in training: " + join(preprocess_presets())}, options.preset);
  flags.integer({"--resize", "N", "The short side before the crop"}, options.resize, 1);
  flags.numbers({"--mean", "A[,B,C]", "Subtracted; in 0..1, or 0..255 for caffe and raw"}, options.mean);
  flags.numbers({"--std", "A[,B,C]", "Divides after that, on the same scale"}, options.deviation);
  flags.toggle("--bgr", "The model takes blue first (--bgr=false: red first)", options.bgr);
  flags.text({"--fit", "HOW", join(names_of(Fit{}))}, options.fit);
  flags.integer({"--pad", "N", "The pixel value around a letterbox"}, options.pad, 0, 255);
  flags.text({"--anchor", "WHERE", join(names_of(Anchor{}))}, options.anchor);
  flags.text({"--interpolation", "HOW", join(names_of(Interpolation{}))}, options.interpolation);
}

Result<void> PreprocessFlags::require() const {
  if (!options.preset.empty()) return {};
  return invalid("--preprocess is required")
      .hint("name the one that the model was trained with: {}", join(preprocess_presets()));
}

}  // namespace edgewise::cli
