// A sweep makes each variant, and takes its accuracy and its speed from one artifact.
#pragma once

#include "workflow/config/request.h"
#include "workflow/results/results.h"
#include "workflow/steps/step.h"

namespace edgewise {

struct SweepFiles {
  std::vector<Path> reports;
  std::function<bool(const Path&)> is_report;
  std::function<std::vector<Path>()> earlier_variants;
  std::function<Result<void>(const SweepResults& results, bool is_last)> save;
};
inline constexpr const char* kResultsName = "results.json";
inline constexpr const char* kPreviousResultsName = "results.previous.json";

// Fails on a mistake in the request before it writes anything, and later only if the results cannot be
// saved. Any other failure is in the rows that it concerns.
Result<SweepResults> run_sweep(const SweepRequest& request, const SweepFiles& output,
                               const Observer& observer);

}  // namespace edgewise
