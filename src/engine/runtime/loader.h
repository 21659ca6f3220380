// Loads a plan as a device does: through the cache of packed weights, and with tuning on request.
#pragma once

#include <map>

#include "engine/runtime/cache_file.h"
#include "engine/runtime/session.h"

namespace edgewise {

struct LoadOptions {
  bool use_cache = true;
  bool tune = false;  // unless the cache holds a tuning already
  bool reports_tuning = false;
};

enum class CacheUse { kOff, kMapped, kWritten, kUnavailable, kShared };

inline std::span<const std::string_view> names_of(CacheUse /*unused*/) {
  static constexpr std::string_view kNames[] = {"off", "mapped", "written", "unavailable", "shared"};
  return kNames;
}

struct LoadReport {
  CacheUse cache = CacheUse::kOff;
  std::string cache_problem;  // the reason for kUnavailable
  bool is_tuned = false;
  Tuning tuning;  // what this load used, if `reports_tuning`
};

// The weights that earlier loads in this process packed. Sessions that are given the same map share them.
using SharedWeights = std::map<uint64_t, runtime::CacheContents>;

// A missing or damaged cache is never an error. All that the session depends on has passed a checksum: the
// cache file, and the plan's own weights unless the cache file replaces them all.
Result<Session> load_session(
    const FileBytes& plan_file, const SessionOptions& options, const LoadOptions& load, LoadReport& report,
    const CacheLocation& cache = {}, const Heartbeat& heartbeat = [] {}, SharedWeights* shared = nullptr);

}  // namespace edgewise
