#include "targets/backends/common/plan_engine.h"

#include <algorithm>

#include "base/text.h"

namespace edgewise {
namespace {

class PlanEngine : public Engine {
 public:
  PlanEngine(std::unique_ptr<EngineHandle> handle, const Artifact& artifact, LoadInfo loaded)
      : handle_(std::move(handle)), outputs_(artifact.outputs) {
    loaded_ = std::move(loaded);
  }

  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> /*bytes*/,
                                 const runner::Wanted& wanted) override {
    return handle_->post_for_outputs(runner::Run{0, samples, wanted}, outputs_, samples.count,
                                     samples.layout.batch);
  }

  Awaited<runner::Timings> start(const runner::Schedule& schedule) override {
    return handle_->time(schedule, loaded_.steps.size());
  }

 private:
  std::unique_ptr<EngineHandle> handle_;
  std::vector<Port> outputs_;
};

}  // namespace

Result<void> choose_isa(Target& target, const EngineRequest& request) {
  const runner::Machine& machine = target.device->machine();
  target.isa = request.isa.value_or(target.isa);
  if (std::ranges::count(machine.isas, target.isa) > 0) return {};
  return invalid("its CPU ({}) lacks {}", machine.cpu, name_of(target.isa))
      .hint("choose --isa from: {}", join(machine.isas, name_of<Isa>));
}

Result<runner::Load> store_plan(const Target& target, const Artifact& artifact, Connection& link) {
  const Blob plan(Blob::Kind::kModel, artifact.file.bytes());
  EW_TRY(link.store(plan));
  return runner::Load{0, plan.key, target.threads, target.isa, target.pinned_cores, target.load_options};
}

std::unique_ptr<Engine> plan_engine(std::unique_ptr<EngineHandle> handle, const Artifact& artifact,
                                    LoadInfo loaded) {
  return std::make_unique<PlanEngine>(std::move(handle), artifact, std::move(loaded));
}

}  // namespace edgewise
