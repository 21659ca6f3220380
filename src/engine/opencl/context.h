#pragma once

#include <vector>

#include "engine/opencl/api.h"
#include "engine/opencl/dot_product.h"
#include "engine/opencl/options.h"

namespace edgewise::opencl {

// The devices of every platform, at least one. Users may name a device by its index in this list.
struct Installation {
  Api api;
  std::vector<cl_device_id> ids;
  std::vector<DeviceInfo> devices;

  static Result<Installation> find(const std::string& library);
  // `wanted` is as Options::device describes.
  Result<size_t> choose(const std::string& wanted) const;
};

// One open device.
struct Context {
  Api api;
  cl_device_id id = nullptr;
  DeviceInfo device;
  std::optional<DotProduct> dot_product;
  Owned<cl_context> handle;
  // Both are in-order queues. Profiling slows some drivers down, so it has a queue of its own.
  Owned<cl_command_queue> queue, timed_queue;

  static Result<Context> open(const Options& options);
};

}  // namespace edgewise::opencl
