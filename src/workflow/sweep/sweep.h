// A sweep makes each variant, and takes its accuracy and its speed from one artifact.
#pragma once

#include "workflow/config/request.h"
#include "workflow/steps/step.h"
#include "workflow/sweep/output.h"

namespace edgewise {

struct SweepOutcome {
  SweepResults results;
  // The first failure, of a variant or of a report, that decides the exit status.
  std::optional<Error> failure;
  bool meets_budgets = true;  // every device has a variant to recommend
};

// Fails on a mistake in the request before any work, and later only if the results cannot be saved. The
// error then replaces the results of an earlier sweep in the folder.
Result<SweepOutcome> run_sweep(const SweepRequest& request, const ReportWriter& reports,
                               const Observer& observer);

// Replaces an earlier sweep's results with `error`, if the arguments or the project file are invalid.
void record_usage_error(const std::string& model_or_project, const Settings& flags, const Error& error,
                        const ReportWriter& reports);

}  // namespace edgewise
