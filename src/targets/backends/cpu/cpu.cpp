#include "targets/backends/cpu/cpu.h"

#include "targets/backends/common/plan_engine.h"

namespace edgewise {
namespace {

class CpuBackend : public Backend {
 public:
  CpuBackend() : Backend({.name = "cpu", .extension = ".ewp", .runs_plans = true}) {}

  Result<void> probe(Target& target, const EngineRequest& request) const override {
    return choose_isa(target, request);
  }

  Result<Artifact> compile(const Target& /*target*/, Artifact plan,
                           const CompileRequest& /*request*/) const override {
    return plan;
  }

  Result<std::unique_ptr<Engine>> load(const Target& target, const Artifact& plan,
                                       Connection& link) const override {
    auto handle = std::make_unique<EngineHandle>(link);
    const runner::Load request = EW_TRY(store_plan(target, plan, link));
    LoadInfo loaded{EW_TRY(handle->post(request)())};
    if (loaded.report.cache == CacheUse::kUnavailable)
      loaded.backend.warnings.push_back("the packed weights could not be cached, so every load packs them: " +
                                        loaded.report.cache_problem);
    return plan_engine(std::move(handle), plan, std::move(loaded));
  }
};

}  // namespace

const Backend& cpu_backend() {
  static const CpuBackend backend;
  return backend;
}

}  // namespace edgewise
