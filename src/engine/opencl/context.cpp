#include "engine/opencl/context.h"

#include <algorithm>

#include "base/text.h"

namespace edgewise::opencl {
namespace {

DeviceInfo describe(const Api& api, cl_platform_id platform, cl_device_id id) {
  const auto text = [&](cl_device_info what) {
    return query_info<std::string>(api.clGetDeviceInfo, id, what);
  };
  const auto number = [&](auto zero, cl_device_info what) {
    return static_cast<int64_t>(
        std::min<uint64_t>(query_info<decltype(zero)>(api.clGetDeviceInfo, id, what), 1ULL << 50));
  };
  const auto type = query_info<cl_device_type>(api.clGetDeviceInfo, id, CL_DEVICE_TYPE);
  const auto sides =
      query_info<std::array<size_t, 8>>(api.clGetDeviceInfo, id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  const bool has_images = number(cl_bool{}, CL_DEVICE_IMAGE_SUPPORT) != 0;
  return {.name = text(CL_DEVICE_NAME),
          .platform = query_info<std::string>(api.clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          .version = text(CL_DEVICE_VERSION),
          .driver = text(CL_DRIVER_VERSION),
          .kind = type & CL_DEVICE_TYPE_CPU   ? DeviceKind::kCpu
                  : type & CL_DEVICE_TYPE_GPU ? DeviceKind::kGpu
                                              : DeviceKind::kAccelerator,
          .compute_units = number(cl_uint{}, CL_DEVICE_MAX_COMPUTE_UNITS),
          .vector_width = number(cl_uint{}, CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT),
          .memory_bytes = number(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_SIZE),
          .max_buffer_bytes = number(cl_ulong{}, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
          .max_image_pixels = has_images ? number(size_t{}, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE) : 0,
          .max_group_size = std::max<int64_t>(number(size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE), 1),
          .max_group_sides = {std::max<int64_t>(sides[0], 1), std::max<int64_t>(sides[1], 1)}};
}

}  // namespace

Result<Installation> Installation::find(const std::string& library) {
  Installation found{EW_TRY(Api::load(library))};
  const Api& api = found.api;
  for (const auto& [platform, id] : api.devices()) {
    found.ids.push_back(id);
    found.devices.push_back(describe(api, platform, id));
  }
  if (!found.ids.empty()) return found;
  return device_failure("{} finds no OpenCL device", api.library)
      .hint(
          "install the GPU's OpenCL driver or name it with --opencl-library, and see that this user may open "
          "its file under /dev");
}

Result<size_t> Installation::choose(const std::string& wanted) const {
  const std::optional<size_t> number = parse_number<size_t>(wanted);
  if (number && *number < devices.size()) return *number;
  const auto is_better = [](const DeviceInfo& a, const DeviceInfo& b) { return a.kind < b.kind; };
  if (wanted.empty())
    return static_cast<size_t>(std::min_element(devices.begin(), devices.end(), is_better) - devices.begin());
  std::vector<std::string> names;
  for (size_t i = 0; i < devices.size(); ++i) {
    // "1" is a mistaken number, but "630" may be a part of a name.
    if (wanted.size() > (number ? 1 : 0) &&
        lower_case(devices[i].name).find(lower_case(wanted)) != std::string::npos)
      return i;
    names.push_back(fmt::format("{} ({})", i, devices[i].name));
  }
  return invalid("there is no OpenCL device '{}'", wanted)
      .hint("choose --opencl-device from: {}", join(names));
}

Result<Context> Context::open(const Options& options) {
  const Installation found = EW_TRY(Installation::find(options.library));
  const size_t chosen = EW_TRY(found.choose(options.device));
  Context context{found.api, found.ids[chosen], found.devices[chosen]};
  const Api& api = context.api;
  const DeviceInfo& device = context.device;
  if (device.version.starts_with("OpenCL 1.0") || device.version.starts_with("OpenCL 1.1"))
    return device_failure("{} has only {}, and 1.2 is needed", device.name, device.version);
  if (options.reading == MemoryType::kImages && device.max_image_pixels == 0)
    return device_failure("{} has no images", device.name).hint("leave out --opencl-memory");

  context.dot_product = find_dot_product(api, context.id);
  context.handle = EW_TRY(make("open the device", api.clReleaseContext, api.clCreateContext, nullptr, 1,
                               &context.id, nullptr, nullptr));
  const auto new_queue = [&](cl_command_queue_properties properties) {
    return make("make a queue", api.clReleaseCommandQueue, api.clCreateCommandQueue, context.handle.get(),
                context.id, properties);
  };
  context.queue = EW_TRY(new_queue(0));
  context.timed_queue = EW_TRY(new_queue(CL_QUEUE_PROFILING_ENABLE));
  return context;
}

}  // namespace edgewise::opencl
