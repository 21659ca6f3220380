#include "engine/opencl/kernel.h"

#include <algorithm>

namespace edgewise::opencl {

Result<Kernel> Kernel::bind(const Context& context, Programs& programs, const Buffers& buffers,
                            const Launch& launch, int64_t number) {
  Kernel kernel(context, launch);
  kernel.handle_ = EW_TRY(programs.kernel_for(launch));
  kernel.largest_group_ = EW_TRY(programs.max_group_size(launch));
  EW_TRY(
      kernel.set_arguments(launch, buffers, programs.checks_bounds() ? std::optional(number) : std::nullopt));
  const bool can_have_group = launch.group && kernel.allows(*launch.group);
  if (launch.requires_group && !can_have_group)
    return device_failure("the kernel '{}' cannot have {} work-items in a group", launch.kernel,
                          product(*launch.group));
  kernel.group_ = can_have_group ? *launch.group : kernel.default_group();
  return kernel;
}

bool Kernel::allows(const Range& group) const {
  const Range& sides = context_->device.max_group_sides;
  return group[0] >= 1 && group[1] >= 1 && group[0] <= sides[0] && group[1] <= sides[1] &&
         product(group) <= largest_group_;
}

// Picks the first of a few 64-item shapes, which suit every GPU, that leaves few work-items idle. There are
// only a few because some drivers recompile a kernel for each shape.
Range Kernel::default_group() const {
  constexpr Range kShapes[] = {{4, 16}, {16, 4}, {1, 64}, {64, 1}};
  const auto started = [&](const Range& group) {
    return round_up(items_[0], group[0]) * round_up(items_[1], group[1]);
  };
  const int64_t fewest = started(std::ranges::min(kShapes, {}, started));
  Range group =
      *std::ranges::find_if(kShapes, [&](const Range& shape) { return 4 * started(shape) <= 5 * fewest; });
  while (!allows(group)) group[group[0] > group[1] ? 0 : 1] /= 2;
  return group;
}

Result<cl_mem> Kernel::image_of(const Operand& operand, const Buffers& buffers) {
  const cl_image_format format{
      CL_RGBA, static_cast<cl_channel_type>(operand.storage == DType::kFloat16 ? CL_HALF_FLOAT : CL_FLOAT)};
  cl_image_desc shape{.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER};
  shape.image_width = divide_up(buffers.origin(operand) + operand.extent().second, 4);
  shape.buffer = buffers.of(operand);
  const Api& api = context_->api;
  images_.push_back(EW_TRY(make("make an image", api.clReleaseMemObject, api.clCreateImage,
                                context_->handle.get(), CL_MEM_READ_ONLY, &format, &shape, nullptr)));
  return images_.back().get();
}

Result<void> Kernel::set_arguments(const Launch& launch, const Buffers& buffers,
                                   std::optional<int64_t> checked_as) {
  cl_uint next = 0;
  const auto set = [&](const auto& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return check(context_->api.clSetKernelArg(handle_.get(), next++, bytes.size(), bytes.data()),
                 "set a kernel's argument");
  };
  const auto set_ints = [&](const Shape& values) {
    return set(std::vector<int32_t>(values.begin(), values.end()));
  };
  for (int64_t i = 0; i < std::ssize(launch.arguments); ++i) {
    const Launch::Argument& argument = launch.arguments[i];
    if (const auto* ints = std::get_if<std::vector<int32_t>>(&argument)) EW_TRY(set(*ints));
    if (const auto* floats = std::get_if<std::vector<float>>(&argument)) EW_TRY(set(*floats));
    const auto* named = std::get_if<Launch::Named>(&argument);
    if (!named) continue;
    const Operand& operand = named->operand;
    const int64_t origin = buffers.origin(operand);
    const cl_mem memory = operand.is_image ? EW_TRY(image_of(operand, buffers)) : buffers.of(operand);
    EW_TRY(set(std::array{memory}));
    EW_TRY(set_ints({origin + operand.offset}));
    if (!checked_as) continue;
    const auto [low, high] = operand.extent();
    EW_TRY(set_ints({origin + low, origin + high, operand.zeros, *checked_as * kMaxArguments + i + 1}));
    EW_TRY(set(std::array{buffers.fault()}));
  }
  return {};
}

Result<void> Kernel::enqueue(cl_command_queue queue, int64_t first, int64_t count, cl_event* event) const {
  std::array<size_t, 2> offset{}, items{}, group{};
  for (size_t axis = 0; axis < 2; ++axis) {
    const bool is_split = axis == split_axis();
    group[axis] = group_[axis];
    offset[axis] = is_split ? first * group_[axis] : 0;
    items[axis] = (is_split ? std::min(count, groups() - first) : groups_along(axis)) * group_[axis];
  }
  return check(context_->api.clEnqueueNDRangeKernel(queue, handle_.get(), 2, offset.data(), items.data(),
                                                    group.data(), 0, nullptr, event),
               "start a kernel");
}

// Under --launch-limit each slice is flushed by itself, or the driver would merge them into one job again.
Result<void> Kernel::start() const {
  for (int64_t first = 0; first < groups(); first += slice()) {
    EW_TRY(enqueue(context_->queue.get(), first, slice(), nullptr));
    if (slice_ > 0) EW_TRY(check(context_->api.clFlush(context_->queue.get()), "start a kernel"));
  }
  return {};
}

Result<Owned<cl_event>> Kernel::start_timed(int64_t first, int64_t count) const {
  cl_event event = nullptr;
  EW_TRY(enqueue(context_->timed_queue.get(), first, count, &event));
  return Owned<cl_event>(event, context_->api.clReleaseEvent);
}

Result<double> Kernel::seconds_between(cl_event first, cl_event last) const {
  const Api& api = context_->api;
  EW_TRY(check(api.clFinish(context_->timed_queue.get()), "run a kernel"));
  const auto start = query_info<cl_ulong>(api.clGetEventProfilingInfo, first, CL_PROFILING_COMMAND_START);
  const auto end = query_info<cl_ulong>(api.clGetEventProfilingInfo, last, CL_PROFILING_COMMAND_END);
  if (end == 0) return device_failure("{} does not time its kernels", context_->device.name);
  return static_cast<double>(end - std::min(start, end)) * 1e-9;
}

Result<double> Kernel::time(int64_t first, int64_t count) const {
  const Owned<cl_event> event = EW_TRY(start_timed(first, count));
  return seconds_between(event.get(), event.get());
}

Result<double> Kernel::time_together(std::span<const Kernel> kernels) {
  std::vector<Owned<cl_event>> events;
  events.reserve(kernels.size());
  for (const Kernel& kernel : kernels) events.push_back(EW_TRY(kernel.start_timed(0, kernel.groups())));
  return kernels[0].seconds_between(events.front().get(), events.back().get());
}

}  // namespace edgewise::opencl
