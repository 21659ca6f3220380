#pragma once

#include "targets/backends/common/profile.h"

namespace edgewise {

// The CSV of qnn-profile-viewer, or of the QNN execution provider.
struct QnnProfile {
  std::vector<double> run_seconds;  // as qnn-net-run measured them
  std::optional<double> load_seconds;
  TimedSteps cycles;  // each node's cycles, summed over the runs, in place of seconds

  static Result<QnnProfile> read(std::string_view csv);
  // Divides a run's time among the nodes, in proportion to their cycles.
  TimedSteps shares_of(double seconds) const;
};

}  // namespace edgewise
