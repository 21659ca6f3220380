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

inline void serialize(Serializer& visit, DeviceInfo& d) {
  visit(d.name, d.platform, d.version, d.driver, d.kind, d.compute_units, d.vector_width, d.memory_bytes,
        d.max_buffer_bytes, d.max_image_pixels, d.max_group_size, d.max_group_sides);
}

inline void serialize(Serializer& visit, Statistics& s) {
  visit(s.programs_compiled, s.programs_cached, s.programs_rejected, s.launches, s.device_bytes,
        s.longest_launch_seconds, s.exceeds_launch_limit);
}

}  // namespace edgewise::opencl

namespace edgewise::runner {

struct OpenclDevices {
  std::vector<opencl::DeviceInfo> all;
  int64_t chosen = 0;

  void fields(Serializer& visit) { visit(all, chosen); }
  bool is_valid() const {
    return chosen >= 0 && chosen < std::ssize(all) &&
           std::all_of(all.begin(), all.end(), [](const auto& one) { return is_size(one.memory_bytes); });
  }
};

struct FindOpencl {
  static constexpr MessageKind kKind = MessageKind::kFindOpencl;
  using Reply = OpenclDevices;
  int64_t engine = 0;
  opencl::Options options;
  void fields(Serializer& visit) { visit(engine, options); }
};

struct LoadedOpencl {
  Loaded loaded;
  opencl::Statistics statistics;

  void fields(Serializer& visit) { visit(loaded, statistics); }
  bool is_valid() const {
    return is_size(statistics.device_bytes) && is_duration(statistics.longest_launch_seconds);
  }
};

struct LoadOpencl {
  static constexpr MessageKind kKind = MessageKind::kLoadOpencl;
  using Reply = LoadedOpencl;
  int64_t engine = 0;
  Load load;  // its threads are for the steps on the CPU
  opencl::Options options;
  void fields(Serializer& visit) { visit(engine, load, options); }
};

struct OpenclCaches {
  NamedTexts files;  // of those devices that have one

  void fields(Serializer& visit) { visit(files); }
  bool is_valid() const {
    return std::all_of(files.begin(), files.end(),
                       [](const auto& file) { return runtime::is_cache_file(file.first); });
  }
};

struct FetchOpenclCaches {
  static constexpr MessageKind kKind = MessageKind::kFetchOpenclCaches;
  using Reply = OpenclCaches;
  int64_t engine = 0;
  std::string library;
  void fields(Serializer& visit) { visit(engine, library); }
};

}  // namespace edgewise::runner
