#include "targets/backends/common/resident_engine.h"

namespace edgewise {
namespace {

class CpuBackend : public Backend {
 public:
  CpuBackend() : Backend({.name = "cpu", .extension = ".ewp", .runs_plans = true}) {}

  // The engine is part of the runner, so every device has it.
  Result<void> probe(Target& /*target*/, const EngineRequest& /*request*/) const override { return {}; }

  Result<Artifact> compile(const Target& /*target*/, Artifact plan,
                           const CompileRequest& /*request*/) const override {
    return plan;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& plan,
                                       const DeviceSession& session) const override {
    auto handle = std::make_unique<EngineHandle>(session.link);
    const runner::Load request = EW_TRY(store_plan(target, plan, session.link));
    LoadInfo loaded{EW_TRY(handle->post(request)())};
    if (loaded.report.cache == CacheUse::kUnavailable)
      loaded.backend.warnings.push_back("the packed weights could not be cached, so every load packs them: " +
                                        loaded.report.cache_problem);
    return std::unique_ptr<Engine>(
        std::make_unique<ResidentEngine>(std::move(handle), plan, std::move(loaded)));
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace edgewise
