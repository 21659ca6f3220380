#include "targets/backends/cpu.h"

#include "engine/plan/plan_file.h"
#include "targets/backends/plans.h"

namespace edgewise {
namespace {

class CpuDriver : public Driver {
 public:
  Result<std::unique_ptr<Engine>> load(const Artifact& artifact, Connection& link,
                                       const EngineSetup& setup) const override {
    const auto handle = std::make_shared<EngineHandle>(link);
    const runner::Load request = EW_TRY(store_plan(artifact, link, setup));
    return plan_engine(handle, artifact, EW_TRY(handle->post(request)()));
  }
};

Result<void> probe_cpu(Device& device, const EngineRequest& request, EngineSetup& setup) {
  setup.driver = std::make_shared<CpuDriver>();
  return choose_isa(device, request, setup);
}

}  // namespace

const Backend kCpuBackend{.name = "cpu",
                          .extension = ".ewp",
                          .layout = [](const BackendChoices& /*choices*/) { return "cpu"; },
                          .build = build_plan,
                          .is_artifact = is_plan_file,
                          .open_artifact = open_plan,
                          .probe = probe_cpu};

}  // namespace edgewise
