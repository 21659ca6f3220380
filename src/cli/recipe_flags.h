// The flags that `quantize` and `sweep` share.
#pragma once

#include "cli/flags.h"
#include "evaluation/inference/calibration.h"
#include "workflow/results/budget.h"

namespace edgewise::cli {

class RecipeFlags {
 public:
  std::string calibration;
  bool external_data = false;

  // Help shows these among the command's own flags, and the others after them.
  void declare_inputs(Flags& flags, const std::string& calibration_help);
  void declare_options(Flags& flags);

  int64_t calibration_samples() const { return samples_.value_or(kDefaultCalibrationSamples); }
  bool has_target() const { return !target_.empty(); }
  bool has_budget() const { return max_drop_ || !keep_.empty(); }
  Result<Budget> budget() const;
  Result<RecipeOptions> options() const;
  // Refuses a flag that would do nothing.
  Result<void> suit(const Recipe& recipe) const;

 private:
  std::optional<int64_t> samples_, block_;
  std::optional<double> max_drop_;
  std::string keep_, target_;
  RecipeOptions options_;
};

}  // namespace edgewise::cli
