#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace edgewise {

// Reports the progress of long work. Any thread may call it. The last call has done == total.
using Progress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

// Reports, from any thread, why the work is waiting.
using Notice = std::function<void(const std::string& text)>;

inline void ignore_notice(const std::string& /*text*/) {}
inline void ignore_progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/) {}

}  // namespace edgewise
