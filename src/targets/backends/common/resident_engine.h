#pragma once

#include "targets/backends/common/engine_handle.h"

namespace edgewise {

// An engine that stays loaded in one of the runner's processes, between requests.
class ResidentEngine : public Engine {
 public:
  // `handle` has loaded the artifact.
  ResidentEngine(std::unique_ptr<EngineHandle> handle, const Artifact& artifact, LoadInfo loaded)
      : handle_(std::move(handle)), outputs_(artifact.outputs) {
    loaded_ = std::move(loaded);
  }

  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> /*bytes*/,
                                 const runner::OutputSelection& wanted) final {
    return handle_->post_for_outputs(runner::Run{0, samples, wanted}, outputs_, samples.count,
                                     samples.layout.batch);
  }

  Awaited<runner::Timings> start(const runner::Schedule& schedule) override {
    const size_t steps = schedule.profile && schedule.rounds > 0 ? loaded_.steps.size() : 0;
    const Awaited<runner::Timings> reply = handle_->post(runner::Benchmark{.schedule = schedule});
    return [reply, schedule, steps]() -> Result<runner::Timings> {
      runner::Timings timings = EW_TRY(reply());
      const int64_t rounds = std::ssize(timings.rounds);
      if (rounds <= schedule.rounds && (rounds > 0 || schedule.rounds == 0) &&
          timings.step_seconds.size() == steps)
        return timings;
      return device_failure("the runner's timings are not those that were asked for");
    };
  }

 protected:
  std::unique_ptr<EngineHandle> handle_;
  std::vector<Port> outputs_;
};

// Sends a plan to the device's store, and gives the request that loads it from there.
inline Result<runner::Load> store_plan(const Target& target, const Artifact& plan, Connection& link) {
  const Blob blob(Blob::Kind::kModel, plan.file.bytes());
  EW_TRY(link.store(blob));
  return runner::Load{0, blob.key, target.threads, target.isa, target.pinned_cores, target.load_options};
}

}  // namespace edgewise
