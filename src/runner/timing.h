#pragma once

#include <chrono>

#include "runner/messages.h"

namespace edgewise::runner {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

Result<Timings> time_session(Session& session, const Benchmark& request);

}  // namespace edgewise::runner
