#pragma once

#include "engine/opencl/kernel.h"
#include "engine/runtime/session.h"

namespace edgewise::opencl {

// Settles how each step runs: its way, its work-groups and, under a limit, its slices. Ways are timed by the
// device's events, on zeros and each by itself. Layers that are alike share an answer, in any model.
class Tuner {
 public:
  // Unless it `tunes`, it takes the cache's winner or else the first way.
  Tuner(const Context& context, Programs& programs, Cache& cache, double launch_seconds, bool tunes,
        Heartbeat heartbeat)
      : context_(context),
        programs_(programs),
        cache_(cache),
        limit_(launch_seconds),
        tunes_(tunes),
        heartbeat_(std::move(heartbeat)) {}

  Result<Way> choose(const Ways& ways);

  // Whether every step so far has had a winner.
  bool is_tuned() const { return is_tuned_; }
  double longest_launch_seconds() const { return longest_; }

 private:
  struct Trial {
    Buffers buffers;
    std::vector<Kernel> kernels;
  };
  struct Timing {
    double seconds = 0;
    int64_t slice = 0;         // that keeps to the limit, if any does
    double slice_seconds = 0;  // of one such
  };

  Result<Trial> set_up(const Way& way) const;
  Result<Timing> time_in_slices(const Kernel& kernel) const;
  Result<double> time(std::span<const Kernel> kernels) const;
  Result<bool> beats(std::span<const Kernel> challenger, std::span<const Kernel> champion) const;
  Result<Shape> refine(Launch launch, Kernel best, const Buffers& buffers) const;
  Result<Shape> find_winner(const Ways& ways) const;
  Result<Way> untuned(const Ways& ways) const;
  Result<void> split(Way& way);

  const Context& context_;
  Programs& programs_;
  Cache& cache_;
  double limit_;
  bool tunes_;
  Heartbeat heartbeat_;
  bool is_tuned_ = true;
  double longest_ = 0;
};

}  // namespace edgewise::opencl
