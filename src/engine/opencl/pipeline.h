// The implementation of a Session: the copies, launches and CPU parts of one inference, in order.
#pragma once

#include <list>

#include "engine/opencl/cpu_part.h"
#include "engine/opencl/kernel.h"
#include "engine/opencl/lowering.h"
#include "engine/runtime/session.h"

namespace edgewise::opencl {

class Pipeline {
 public:
  using Chooser = std::function<Result<KernelCandidate>(const Candidates& candidates)>;

  explicit Pipeline(Context context) : context_(std::move(context)) {}
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  const Context& context() const { return context_; }

  // Call once, with a verified plan. Newly compiled programs go into the cache.
  Result<void> build(const Plan& plan, const Options& options, const SessionOptions& cpu, Programs& programs,
                     const Chooser& choose, const Heartbeat& heartbeat);
  // `step_seconds` is empty, or has an element for each step.
  Result<void> run(std::span<double> step_seconds);

  std::vector<Port> inputs, outputs;
  std::vector<StepInfo> infos;
  std::vector<Tensor> input_data, output_data;
  int64_t launches = 0, device_bytes = 0;

 private:
  // One of `upload` and `download` is empty.
  struct Copy {
    Operand place;
    std::span<const std::byte> upload;
    std::span<std::byte> download;
  };
  struct DeviceWork {
    Launch launch;
    std::optional<Kernel> kernel;
  };
  struct CpuWork {
    edgewise::Session* session;
  };
  struct Task {
    size_t step;
    std::variant<Copy, DeviceWork, CpuWork> work;
  };

  Result<void> add_cpu_part(const CpuPart& part, const LoweredPlan& lowered, const SessionOptions& cpu);
  Result<void> add_steps(const Plan& plan, const std::vector<bool>& on_cpu, const LoweredPlan& lowered,
                         const SessionOptions& cpu, const Chooser& choose);
  Result<void> bind(Programs& programs, const Heartbeat& heartbeat);
  Result<void> cache_programs(Programs& programs, const Heartbeat& heartbeat);

  Result<void> wait() const;
  Result<void> perform(const Copy& copy, std::span<double> seconds) const;
  Result<void> perform(const DeviceWork& work, std::span<double> seconds) const;
  Result<void> perform(const CpuWork& work, std::span<double> seconds) const;
  Result<void> check_for_fault() const;

  Context context_;
  bool checks_bounds_ = false;
  Buffers buffers_;
  std::list<edgewise::Session> cpu_sessions_;
  std::vector<Task> tasks_;
};

}  // namespace edgewise::opencl
