#pragma once

#include <sys/types.h>

#include <atomic>
#include <memory>

#include "runner/channel.h"

namespace edgewise::runner {

// An Engine in a forked process. Its peak memory is then its own, and its crash or hang ends nothing else. It
// ends with this object, or with this process.
class Worker {
 public:
  static Result<std::unique_ptr<Worker>> start(const CachePlace& cache);

  Worker(pid_t process, Channel channel, Descriptor files, std::shared_ptr<std::atomic<uint32_t>> pulses);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  // One at a time. `file` is the stored one that the request names, if any.
  void give(Frame request, const Descriptor& file);
  // The reply, if it has come. An error means that the process is gone: it died, or spent more than
  // `step_seconds` on one step.
  Result<std::optional<Frame>> collect(double step_seconds);
  void watch(std::vector<pollfd>& events) const { channel_.watch(events); }

 private:
  // Returns its wait status.
  int stop();

  pid_t process_;
  Channel channel_;
  Descriptor files_;                               // a socket that carries open files
  std::shared_ptr<std::atomic<uint32_t>> pulses_;  // in memory that both processes share
  uint32_t pulses_seen_ = 0;
  Stopwatch since_pulse_;
};

// "was ended by signal 9 (Killed)", for a wait status.
std::string describe_ending(int status);

}  // namespace edgewise::runner
