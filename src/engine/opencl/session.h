#pragma once

#include "engine/opencl/options.h"
#include "engine/runtime/loader.h"

namespace edgewise::opencl {

class Pipeline;

struct SessionSetup {
  Options options;
  SessionOptions cpu;  // for steps that have no kernel
  LoadOptions load;
  CacheLocation cache;
  Heartbeat heartbeat = [] {};
};

// A plan made ready for an OpenCL device, with the interface of the CPU's Session. A run waits for the device
// once, and once more for each part that falls back to the CPU.
class Session {
 public:
  // Verifies the plan, which may be destroyed afterwards. A missing or damaged cache is never an error.
  static Result<Session> create(const Plan& plan, const SessionSetup& setup = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  const std::vector<StepInfo>& steps() const;
  const DeviceInfo& device() const;
  const LoadReport& report() const { return report_; }
  const Statistics& statistics() const { return statistics_; }

  std::span<std::byte> input(size_t index);
  std::span<const std::byte> output(size_t index) const;
  Result<void> run(std::span<double> step_seconds = {});

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

 private:
  explicit Session(std::unique_ptr<Pipeline> pipeline);

  std::unique_ptr<Pipeline> pipeline_;
  LoadReport report_;
  Statistics statistics_;
};

}  // namespace edgewise::opencl
