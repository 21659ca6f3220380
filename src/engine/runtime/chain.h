// A chain runs consecutive steps in turn on a few rows at a time. What passes between them lies in small
// rings in scratch memory and never leaves the cache. This is how an inverted residual block, a convolution
// and its activation, or a gate and the projection after it are fused, with no kernel of their own.
#pragma once

#include <span>
#include <vector>

#include "engine/runtime/routine.h"

namespace edgewise::runtime {

class Chain {
 public:
  struct Member {
    const Routine* routine;
    int64_t output_bytes;
    // Which input is the output of the member before, where nothing else reads that, and it is dense.
    std::optional<size_t> link;
  };
  struct Operands {
    std::span<std::byte* const> inputs;
    std::byte* output;
  };
  static constexpr size_t kLongest = 8;

  // How many of these steps, from the first, gain from being one chain: at least 1.
  static size_t length(std::span<const Member> members, int threads);

  // The routines must outlive it.
  Chain(std::span<const Member> members, int threads);

  size_t size() const { return stages_.size(); }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  // Of `call`, only the scratch memory and the threads are used. Where `shares` has an element for each
  // member, it gets the time that one of the threads spent there.
  void run(std::span<const Operands> operands, const Call& call, std::span<double> shares) const;

 private:
  struct Stage {
    const RowWork* work;
    size_t link;
    int64_t lines;  // of its output. A line is a row of pixels, or a pixel where no member has a window.
    int64_t line_bytes;
    int64_t ring_lines = 0, ring_offset = 0;
  };
  struct Action {
    size_t stage;
    int64_t first, count;                 // in the member's own rows
    int64_t input_origin, output_origin;  // in lines
  };
  struct Range {
    int64_t first, end;
  };

  Range needed_by(size_t stage, Range lines) const;
  int64_t lines_at_once() const;
  // Calls visit(fresh, held) for each round: the lines that each stage makes, and those that its ring must
  // hold.
  template <class DeviceSession>
  void for_each_round(Range strip, const DeviceSession& visit) const;
  std::vector<Action> schedule(Range strip) const;
  Ring ring_after(size_t stage, std::byte* scratch, int64_t origin) const;

  std::vector<Stage> stages_;
  std::vector<std::vector<Action>> strips_;  // one for each thread
  int64_t scratch_bytes_ = 0;
};

}  // namespace edgewise::runtime
