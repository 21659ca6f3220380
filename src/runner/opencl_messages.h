// Requests for the OpenCL engine, which is in the dynamically linked runner. A loaded plan then takes Runs
// and Benchmarks.
#pragma once

#include "engine/opencl/options.h"
#include "runner/tool_messages.h"

namespace edgewise::opencl {

// The host itself refuses a fallback, and only for the user's model: not for the plans that it makes to look
// inside.
inline void serialize(Serializer& visit, Options& o) {
  visit(o.library, o.device, o.precision, o.reading, o.launch_seconds, o.checks_bounds);
}

}  // namespace edgewise::opencl

namespace edgewise::runner {

struct OpenclDevices {
  std::vector<opencl::DeviceInfo> all;
  int64_t chosen = 0;

  bool is_valid() const {
    return chosen >= 0 && chosen < std::ssize(all) &&
           std::all_of(all.begin(), all.end(), [](const auto& one) { return is_size(one.memory_bytes); });
  }
};

struct FindOpencl {
  using Reply = OpenclDevices;
  int64_t engine = 0;
  opencl::Options options;
};

struct LoadedOpencl {
  Loaded loaded;
  opencl::Statistics statistics;

  bool is_valid() const {
    return is_size(statistics.device_bytes) && is_duration(statistics.longest_launch_seconds);
  }
};

struct LoadOpencl {
  using Reply = LoadedOpencl;
  int64_t engine = 0;
  Load load;  // its threads are for the steps on the CPU
  opencl::Options options;
};

struct OpenclCaches {
  NamedTexts files;  // of those devices that have one

  bool is_valid() const {
    return std::all_of(files.begin(), files.end(),
                       [](const auto& file) { return runtime::is_cache_file(file.first); });
  }
};

struct FetchOpenclCaches {
  using Reply = OpenclCaches;
  int64_t engine = 0;
  std::string library;
};

}  // namespace edgewise::runner
