#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace edgewise {

// Told how far a piece of long work has come. It is called from one thread, last with done == total.
using Progress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

inline void ignore_progress(std::string_view /*activity*/, int64_t /*done*/, int64_t /*total*/) {}

}  // namespace edgewise
