// Snapshots of a Target and of a Device's traffic, so that results hold no connection.
#pragma once

#include "host/fields.h"
#include "targets/backends/backend.h"

namespace edgewise {

struct TargetInfo {
  std::string device, backend;
  std::string description;  // "local (Cortex-A76), cpu back end, neon, 4 threads"
  std::string cpu, isa, abi, soc, tool;
  int64_t cores = 0, threads = 0;  // no threads where a vendor's runtime chooses them
  std::vector<int> pinned_cores;
  std::vector<std::string> backend_flags, replicas;
  bool is_emulated = false;

  static TargetInfo of(const Target& target);

  void fields(RecordVisitor& visit) {
    visit("device", device);
    visit("backend", backend);
    visit("cpu", cpu);
    visit("cores", cores);
    visit("tool", tool, kNullIfEmpty);
    visit("backend_flags", backend_flags);
    visit("threads", threads, kNullIfEmpty);
    visit("isa", isa, kNullIfEmpty);
    visit("pinned_cores", pinned_cores);
    visit("abi", abi);
    visit("soc", soc, kNullIfEmpty);
    visit("emulated", is_emulated);
    visit("shared_with", replicas);
  }
};

// What was sent to a remote device.
struct LinkStats {
  std::string device;
  int64_t runner_bytes = 0, model_bytes = 0, sample_bytes = 0;
  int64_t unstored_bytes = 0;  // held in the device's memory, since its store was full
  int64_t reconnects = 0;

  // Local devices are left out.
  static std::vector<LinkStats> of(std::span<const std::shared_ptr<Device>> devices);

  void fields(RecordVisitor& visit) {
    visit("device", device);
    visit.object("sent_bytes", [&] {
      visit("runner", runner_bytes);
      visit("models", model_bytes);
      visit("samples", sample_bytes);
    });
    visit("unstored_bytes", unstored_bytes);
    visit("reconnects", reconnects);
  }
};

}  // namespace edgewise
