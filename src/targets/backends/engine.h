#pragma once

#include "targets/devices/connection.h"

namespace edgewise {

// Facts that only one back end understands. Reports show them without looking inside.
struct Description {
  std::string text;  // one line
  std::string json;  // an object
};

// What a back end adds to the report of one load.
struct BackendReport {
  std::vector<std::pair<std::string, Description>> statistics;  // by JSON key
  std::vector<std::string> warnings;
};

struct LoadInfo : runner::Loaded {
  BackendReport backend;
};

// An artifact that is loaded on a device. Outputs have the types of the artifact's ports.
class Engine {
 public:
  virtual ~Engine() = default;

  const LoadInfo& loaded() const { return loaded_; }
  // False where each request starts a process, which must warm up afresh.
  virtual bool is_resident() const { return true; }
  // Runs samples that are in the device's store. `bytes` is the host's copy. Requests are served in order,
  // and may be started before earlier ones are awaited.
  virtual Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                         const runner::OutputSelection& wanted) = 0;
  // Times inferences, and may add to loaded(). The engine must outlive the wait.
  virtual Awaited<runner::Timings> start(const runner::Schedule& schedule) = 0;

 protected:
  LoadInfo loaded_;
};

}  // namespace edgewise
