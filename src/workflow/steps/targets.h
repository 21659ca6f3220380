// Devices and targets, as far as a step's cache key depends on them. That information is cached too, so a dry
// run can look its steps up without connecting.
#pragma once

#include "base/serializer.h"
#include "host/step_cache.h"
#include "targets/backends/backend.h"

namespace edgewise {

struct DeviceInfo {
  std::string name;
  std::string identity;  // empty if the device was never reached
  bool is_remote = true, is_emulated = false;
  Isa best_isa = Isa::kScalar;

  static DeviceInfo of(const Device& device);
};

// A back end on a device, whether or not that device could be reached.
struct StepTarget {
  DeviceInfo device;
  const Backend* backend = nullptr;
  EngineRequest engine;
  std::string description;  // see Target::describe()
  bool is_timed = true;
  std::optional<Target> probed;  // empty in a dry run, or after a failure
  std::optional<Error> failure;

  static StepTarget of(const Target& target, const EngineRequest& engine = {});

  // Whether this is the reference back end on this machine, with its best instruction set.
  bool is_host_reference() const;
  // Adds what the outputs depend on, and what timings do too if `for_timing`.
  void add_to_key(CacheKey& key, bool for_timing = false) const;
};

// Does the work on the target's device or, if the connection is lost, on a replica.
template <class T>
Result<T> on_any_replica(Target target, const std::function<Result<T>(const Target&)>& work) {
  for (size_t next = 0;; ++next) {
    Result<T> result = work(target);
    if (result.ok() || next == target.replicas.size() || target.device->check_not_lost().ok()) return result;
    target.device = target.replicas[next];
  }
}

}  // namespace edgewise
