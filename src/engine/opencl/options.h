// The OpenCL engine's options and statistics. Nothing here needs OpenCL's headers.
#pragma once

#include <array>
#include <span>
#include <string>

#include "base/error.h"

namespace edgewise::opencl {

// How the tensors between steps are stored. Sums are float32 in every case. kAuto takes float16 where the
// model computes in it.
enum class Precision { kAuto, kFp32, kFp16 };

inline std::span<const std::string_view> names_of(Precision /*unused*/) {
  static constexpr std::string_view kNames[] = {"auto", "fp32", "fp16"};
  return kNames;
}

// Whether convolutions read buffers or images. kAuto starts with the device's preference, and on a GPU lets
// tuning try both.
enum class MemoryType { kAuto, kBuffers, kImages };

inline std::span<const std::string_view> names_of(MemoryType /*unused*/) {
  static constexpr std::string_view kNames[] = {"auto", "buffers", "images"};
  return kNames;
}

struct Options {
  std::string library;  // empty to search
  std::string device;   // an index or part of a name; empty for the first GPU, or else the first device
  Precision precision = Precision::kAuto;
  MemoryType reading = MemoryType::kAuto;
  double launch_seconds = 0;  // the time limit of one launch; 0 for none
  bool checks_bounds = false;
  bool may_fall_back = true;  // to the CPU, for steps that have no kernel

  // Sets an option by the name of its flag. A switch has an empty value. Errors do not name the option.
  Result<void> set(std::string_view name, std::string_view value);
};

enum class DeviceKind { kGpu, kAccelerator, kCpu };

inline std::span<const std::string_view> names_of(DeviceKind /*unused*/) {
  static constexpr std::string_view kNames[] = {"gpu", "accelerator", "cpu"};
  return kNames;
}

struct DeviceInfo {
  std::string name, platform, version, driver;
  DeviceKind kind = DeviceKind::kGpu;
  int64_t compute_units = 1;
  int64_t vector_width = 1;  // the preferred width for floats
  int64_t memory_bytes = 0, max_buffer_bytes = 0;
  int64_t max_image_pixels = 0;  // in pixels; 0 without image support
  int64_t max_group_size = 1;
  std::array<int64_t, 2> max_group_sides{1, 1};  // of a work-group
};

// The statistics of one load.
struct Statistics {
  int64_t programs_compiled = 0;  // from source
  int64_t programs_cached = 0;
  int64_t programs_rejected = 0;  // cached binaries that the driver refused; also counted as compiled
  int64_t launches = 0;           // in one inference
  int64_t device_bytes = 0;
  double longest_launch_seconds = 0;  // measured only under --launch-limit
  bool exceeds_launch_limit = false;
};

}  // namespace edgewise::opencl
