// What is done to each model before it is packaged.
#include "engine/plan/plan_file.h"
#include "evaluation/timing/benchmark.h"
#include "targets/backends/backend.h"
#include "workflow/package/package.h"

namespace edgewise::package {

std::vector<std::string> Model::options() const {
  std::vector<std::string> all = {"backend=" + backend->name, fmt::format("threads={}", threads)};
  for (const auto& [option, value] : flags.values) {
    // A library's path belongs to the device that tunes, and not to the model.
    if (std::ranges::count(backend->discovery_options, option, &BackendOption::name) == 0)
      all.push_back(value.empty() ? option : fmt::format("{}={}", option, value));
  }
  return all;
}

Result<void> obfuscate(Model& model) {
  Plan plan = EW_TRY(parse_plan_description(model.plan.file));
  for (size_t i = 0; i < plan.steps.size(); ++i) plan.steps[i].name = std::to_string(i);
  plan.notes.clear();
  model.plan.file = FileBytes::copy_of(serialize_plan(plan));
  return {};
}

Result<void> tune(Model& model, const std::shared_ptr<Device>& device, EngineRequest request) {
  request.threads = model.threads;
  request.flags = model.flags;
  request.load.tune = request.load.reports_tuning = true;
  const Target target = EW_TRY(Target::probe(device, *model.backend, request));
  EW_TRY(check_can_be_timed(target));
  const Tuning tuning =
      EW_TRY(device->with_session(Access::kExclusive, [&](const DeviceSession& session) -> Result<Tuning> {
        return EW_TRY(target.load(model.plan, session))->loaded().report.tuning;
      }));
  if (tuning.empty()) return {};
  model.tuning.insert(model.tuning.end(), tuning.begin(), tuning.end());
  model.tuned_for.push_back(target.tool.empty() ? target.cpu : target.tool);
  return {};
}

}  // namespace edgewise::package
