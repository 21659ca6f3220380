// Keeps a sweep's results.json and its reports in step with the sweep, so that neither is ever an earlier
// one's.
#pragma once

#include "workflow/sweep/sweep.h"

namespace edgewise::cli {

class SweepOutput {
 public:
  SweepOutput(Path folder, std::vector<Path> reports)
      : folder_(std::move(folder)), reports_(std::move(reports)) {}

  // Tells the request which files are a sweep's own.
  void describe(SweepRequest& request) const;

  // For a sweep without results: puts the reason in place of an earlier sweep's results, and removes its
  // reports. It leaves the folder alone where another sweep is at work there, or where one of `inputs` would
  // be moved.
  void withdraw_earlier(const Error& reason, std::span<const Path> inputs) const;

  Result<void> save(const SweepResults& results, bool is_last);

  // After the last save.
  std::string json, text;
  std::optional<Error> unwritten;  // a report

 private:
  Path results_file() const { return folder_ / kResultsName; }
  Path previous_file() const { return folder_ / kPreviousResultsName; }
  Result<void> set_aside_finished() const;
  std::vector<Path> earlier_variants() const;

  Path folder_;
  std::vector<Path> reports_;
  bool has_saved_ = false;
};

}  // namespace edgewise::cli
