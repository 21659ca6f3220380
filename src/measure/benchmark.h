#pragma once

#include "backends/backend.h"
#include "base/progress.h"
#include "measure/speed.h"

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

struct Contender {
  const Target& target;
  const Artifact& artifact;
};

// Holds the device alone, and loads each artifact afresh, so that its load time and peak memory are its own.
// Several contenders are on one device, and run at once.
Result<std::vector<Speed>> measure_speeds(std::span<const Contender> contenders, const TimingPlan& plan,
                                          const Progress& progress);

inline Result<Speed> measure_speed(const Contender& contender, const TimingPlan& plan,
                                   const Progress& progress) {
  return EW_TRY(measure_speeds({&contender, 1}, plan, progress)).front();
}

}  // namespace edgewise
