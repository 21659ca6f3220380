#pragma once

#include <algorithm>

#include "targets/backends/backend.h"

namespace edgewise {

// Whether one more engine fits on a device beside those that are loaded: in half of the free memory, and in
// the device's file store.
class DeviceCapacity {
 public:
  explicit DeviceCapacity(const runner::Lease& lease, int64_t reserved_store_bytes = 0)
      : store_(lease.store_bytes - reserved_store_bytes), memory_(lease.memory_bytes / 2) {}

  // The first engine always fits. An engine's memory is not known until it is loaded, so the largest so far
  // stands in for it.
  bool fits(const Artifact& artifact) const {
    constexpr int64_t kMaxEngines = 32;
    const int64_t bytes = std::ssize(artifact.file.bytes());
    // Where even the first artifact had no room in the store, all are held in memory.
    return engines_ == 0 ||
           (engines_ < kMaxEngines && (store_ < 0 || bytes <= store_) && largest_ + bytes <= memory_);
  }

  void add(const Artifact& artifact, const Engine& engine) {
    const int64_t bytes = std::ssize(artifact.file.bytes());
    largest_ = std::max(largest_, engine.loaded().memory_bytes);
    memory_ -= engine.loaded().memory_bytes + bytes;
    store_ -= bytes;
    ++engines_;
  }

 private:
  int64_t store_, memory_, largest_ = 0, engines_ = 0;
};

}  // namespace edgewise
