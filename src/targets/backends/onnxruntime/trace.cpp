#include "targets/backends/onnxruntime/trace.h"

#include <nlohmann/json.hpp>

namespace edgewise {

Result<TimedSteps> read_onnxruntime_profile(std::string_view json) {
  constexpr std::string_view kSuffix = "_kernel_time";
  TimedSteps steps;
  std::map<std::string, std::vector<double>> times;
  const bool is_valid = for_each_record(json, [&](const nlohmann::json& event) {
    std::string name = event.at("name");
    if (event.at("cat") != "Node" || !name.ends_with(kSuffix)) return;
    name.resize(name.size() - kSuffix.size());
    const std::string provider = event.at("args").at("provider");
    if (!times.contains(name))
      steps.push_back(
          {{name, event.at("args").at("op_name"), provider.substr(0, provider.rfind("ExecutionProvider"))}});
    times[name].push_back(event.at("dur").get<double>() / 1e6);
  });
  if (!is_valid) return device_failure("ONNX Runtime's profile is garbled");
  for (TimedStep& node : steps) {
    std::vector<double>& seconds = times[node.step.name];
    std::ranges::sort(seconds);
    node.seconds = seconds[(seconds.size() - 1) / 2];
  }
  return steps;
}

}  // namespace edgewise
