#pragma once

#include "engine/opencl/buffers.h"
#include "engine/opencl/programs.h"

namespace edgewise::opencl {

// A launch that is bound to its program and its buffers, which must outlive it.
class Kernel {
 public:
  static constexpr int64_t kMostArguments = 32;

  // In the checking mode, argument i reports a fault as tensor `number` * kMostArguments + i + 1.
  static Result<Kernel> bind(const Context& context, Programs& programs, const Buffers& buffers,
                             const Launch& launch, int64_t number = 0);

  bool allows(const Range& group) const;
  void set_group(const Range& group) { group_ = group; }
  const Range& group() const { return group_; }
  // Along the axis that it is split on.
  int64_t groups() const { return groups_along(split_axis()); }
  int64_t slice() const { return slice_ > 0 ? slice_ : groups(); }

  // Enqueues all its slices.
  Result<void> start() const;
  // Runs some of its groups, waits, and gives the device's own measure of the time.
  Result<double> time(int64_t first, int64_t count) const;
  // The same for the whole of several kernels, with the gaps between them.
  static Result<double> time_together(std::span<const Kernel> kernels);

 private:
  Kernel(const Context& context, const Launch& launch)
      : context_(&context), items_(launch.items), slice_(launch.slice) {}

  Result<cl_mem> image_of(const Operand& operand, const Buffers& buffers);
  Result<void> set_arguments(const Launch& launch, const Buffers& buffers, std::optional<int64_t> checked_as);
  Range usual_group() const;
  int64_t groups_along(size_t axis) const { return divide_up(items_[axis], group_[axis]); }
  size_t split_axis() const { return groups_along(0) > groups_along(1) ? 0 : 1; }
  Result<void> enqueue(cl_command_queue queue, int64_t first, int64_t count, cl_event* event) const;
  Result<Owned<cl_event>> start_timed(int64_t first, int64_t count) const;
  Result<double> seconds_between(cl_event first, cl_event last) const;

  const Context* context_;
  Owned<cl_kernel> handle_;
  std::vector<Owned<cl_mem>> images_;
  Range items_, group_{1, 1};
  int64_t slice_, largest_group_ = 1;
};

}  // namespace edgewise::opencl
