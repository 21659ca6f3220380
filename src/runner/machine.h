// What the system says about the board. Little of it is sure to be there: some boards lack even /proc.
#pragma once

#include "runner/messages.h"

namespace edgewise::runner {

// The name of this build's instruction set and calling convention, which is that of its CMake preset.
#if defined(__aarch64__)
inline constexpr std::string_view kOwnAbi = "aarch64";
#elif defined(__arm__)
inline constexpr std::string_view kOwnAbi = "armv7";
#else
inline constexpr std::string_view kOwnAbi = "x86_64";
#endif

Machine describe_machine();
int64_t available_memory_bytes();
// Of this process, since it was forked.
int64_t peak_rss_bytes();

// `system` is where sysfs is.
Reading read_sensors(const std::vector<int>& cores, const Path& system = "/sys");

}  // namespace edgewise::runner
