#pragma once

#include "engine/opencl/buffers.h"
#include "engine/opencl/programs.h"

namespace edgewise::opencl {

// A launch that is bound to its program and its buffers, which must outlive it.
class Kernel {
 public:
  static constexpr int64_t kMaxArguments = 32;

  // Under --check-bounds, argument i reports a fault as tensor `number` * kMaxArguments + i + 1.
  static Result<Kernel> bind(const Context& context, Programs& programs, const Buffers& buffers,
                             const Launch& launch, int64_t number = 0);

  bool allows(const Range& group) const;
  void set_group(const Range& group) { group_ = group; }
  const Range& group() const { return group_; }
  // The number of work-groups along the axis that is cut into slices.
  int64_t groups() const { return groups_along(split_axis()); }
  int64_t slice() const { return slice_ > 0 ? slice_ : groups(); }

  // Enqueues every slice.
  Result<void> start() const;
  // Runs some of the work-groups, waits, and returns the time that the device's events measured.
  Result<double> time(int64_t first, int64_t count) const;
  // As time(), for several whole kernels and the gaps between them.
  static Result<double> time_together(std::span<const Kernel> kernels);

 private:
  Kernel(const Context& context, const Launch& launch)
      : context_(&context), items_(launch.items), slice_(launch.slice) {}

  Result<cl_mem> image_of(const Operand& operand, const Buffers& buffers);
  Result<void> set_arguments(const Launch& launch, const Buffers& buffers, std::optional<int64_t> checked_as);
  Range default_group() const;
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
