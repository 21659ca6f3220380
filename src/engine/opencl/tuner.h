#pragma once

#include "engine/opencl/kernel.h"
#include "engine/runtime/session.h"

namespace edgewise::opencl {

// Chooses each step's kernel candidate, its work-group sizes and, under --launch-limit, its slices.
// Candidates are timed in isolation, on zeros, with the device's events. Identical layers share a result.
class Tuner {
 public:
  // Unless `tunes` is set, choose() takes the cached winner, or else the first candidate.
  Tuner(const Context& context, Programs& programs, Cache& cache, double launch_seconds, bool tunes,
        Heartbeat heartbeat)
      : context_(context),
        programs_(programs),
        cache_(cache),
        limit_(launch_seconds),
        tunes_(tunes),
        heartbeat_(std::move(heartbeat)) {}

  Result<KernelCandidate> choose(const Candidates& candidates);

  // Whether every step so far has had a tuning result.
  bool is_tuned() const { return is_tuned_; }
  double longest_launch_seconds() const { return longest_; }

 private:
  struct BoundCandidate {
    Buffers buffers;
    std::vector<Kernel> kernels;
  };
  struct Timing {
    double seconds = 0;
    int64_t slice = 0;         // the largest that respects the limit, if any does
    double slice_seconds = 0;  // of one such slice
  };

  Result<BoundCandidate> set_up(const KernelCandidate& candidate) const;
  Result<Timing> time_in_slices(const Kernel& kernel) const;
  Result<double> time(std::span<const Kernel> kernels) const;
  Result<bool> beats(std::span<const Kernel> challenger, std::span<const Kernel> champion) const;
  Result<Shape> refine(Launch launch, Kernel best, const Buffers& buffers) const;
  Result<Shape> find_winner(const Candidates& candidates) const;
  Result<bool> can_run(const Launch& launch);
  Result<KernelCandidate> untuned(const Candidates& candidates);
  Result<void> split(KernelCandidate& candidate);

  const Context& context_;
  Programs& programs_;
  Cache& cache_;
  double limit_;
  bool tunes_;
  Heartbeat heartbeat_;
  bool is_tuned_ = true;
  bool builds_extensions_ = true;
  double longest_ = 0;
};

}  // namespace edgewise::opencl
