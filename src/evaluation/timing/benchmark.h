#pragma once

#include "base/progress.h"
#include "evaluation/timing/speed.h"
#include "targets/backends/backend.h"

namespace edgewise {

struct TimingOptions {
  runner::Schedule schedule;
  int64_t restarts = 0;
  bool is_adaptive =
      true;  // interleaved models are timed until their ranking is settled, and not by the schedule

  // Sets the schedule to run for `seconds` without a pause, in rounds of about a second.
  void sustain(double seconds);
};

// Refuses an emulator, for example.
Result<void> check_can_be_timed(const Target& target);

struct TimedModel {
  const Target& target;
  const Artifact& artifact;
};

// Takes the device's exclusive lock, and loads each artifact afresh, so that load times and peak memory are
// its own.
// Several models must be on one device, and run concurrently.
Result<std::vector<Speed>> measure_speeds(std::span<const TimedModel> timed_models,
                                          const TimingOptions& options, const Progress& progress);

inline Result<Speed> measure_speed(const TimedModel& timed_model, const TimingOptions& options,
                                   const Progress& progress) {
  return EW_TRY(measure_speeds({&timed_model, 1}, options, progress)).front();
}

}  // namespace edgewise
