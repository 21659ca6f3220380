#pragma once

#include "base/progress.h"
#include "evaluation/timing/speed.h"
#include "targets/backends/backend.h"

namespace edgewise {

struct TimingPlan {
  runner::Schedule schedule;
  int64_t restarts = 0;
  bool is_adaptive =
      true;  // interleaved models are timed until their ranking is settled, and not by the schedule

  // Runs for so long without a pause, in rounds of about a second.
  void sustain(double seconds);
};

// An emulator cannot.
Result<void> check_can_be_timed(const Target& target);

struct TimedModel {
  const Target& target;
  const Artifact& artifact;
};

// Holds the device alone, and loads each artifact afresh, so that its load time and peak memory are its own.
// Several contenders are on one device, and run at once.
Result<std::vector<Speed>> measure_speeds(std::span<const TimedModel> timed_models, const TimingPlan& plan,
                                          const Progress& progress);

inline Result<Speed> measure_speed(const TimedModel& timed_model, const TimingPlan& plan,
                                   const Progress& progress) {
  return EW_TRY(measure_speeds({&timed_model, 1}, plan, progress)).front();
}

}  // namespace edgewise
