// Keeps results.json and the reports in step with a sweep, so that neither is ever an earlier sweep's.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// What a sweep needs of the report module, which comes after this one.
struct ReportWriter {
  Result<void> (*check_format)(const Path& file);
  // Whether a file is a report that edgewise wrote.
  bool (*is_report)(const Path& file);
  Result<void> (*write)(const SweepResults& results, const Path& file);
  // A CI that publishes JUnit whatever happens must find a failure.
  std::string (*junit_of_failure)(const Error& error);
};

class SweepOutput {
 public:
  // report.html is always written, beside `reports`.
  SweepOutput(const Path& folder, const std::vector<std::string>& reports, const ReportWriter& writer);

  Path results_file() const { return folder_ / "results.json"; }
  Path previous_file() const { return folder_ / "results.previous.json"; }
  const std::vector<Path>& reports() const { return reports_; }

  // For a folder without a manifest: whether a file is a sweep's results or report, and the variants
  // whose hashes the results there hold.
  bool is_own_file(const Path& file) const;
  std::vector<Path> earlier_variants() const;

  // For a sweep without results: puts the reason in place of an earlier sweep's results, and removes its
  // reports. It leaves the folder alone if another sweep is at work there, or if one of `inputs` would move.
  void invalidate_previous(const Error& reason, std::span<const Path> inputs) const;

  // The folder must be locked. If the last save cannot write a report, the error goes to report_error().
  Result<void> save(const SweepResults& results, bool is_last);
  const std::optional<Error>& report_error() const { return report_error_; }

 private:
  Result<void> back_up_results() const;

  Path folder_;
  std::vector<Path> reports_;
  ReportWriter writer_;
  bool has_saved_ = false;
  std::optional<Error> report_error_;
};

}  // namespace edgewise
