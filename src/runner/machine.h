// Reads the device's description and sensors. Any of it may be missing: some devices lack even /proc.
#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

// This build's ABI, which is also the name of its CMake preset.
#if defined(__aarch64__)
inline constexpr std::string_view kOwnAbi = "aarch64";
#elif defined(__arm__)
inline constexpr std::string_view kOwnAbi = "armv7";
#else
inline constexpr std::string_view kOwnAbi = "x86_64";
#endif

Machine describe_machine();
int64_t available_memory_bytes();
// The peak resident memory of this process since it was forked.
int64_t peak_rss_bytes();

// `system` is where sysfs is.
SensorReading read_sensors(const std::vector<int>& cores, const Path& system = "/sys");

}  // namespace edgewise::runner
