#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace edgewise {

// Told how far a piece of long work has come. Any thread may call it, last with done == total.
using Progress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

// Told, by any thread, why the work is held up.
using Notice = std::function<void(const std::string& text)>;

inline void ignore_notice(const std::string& /*text*/) {}
inline void ignore_progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/) {}

}  // namespace edgewise
