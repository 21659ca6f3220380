#include "targets/backends/tensorrt/reports.h"

#include <nlohmann/json.hpp>

#include "host/text_file.h"
#include "targets/backends/common/tool.h"

namespace edgewise {

Result<std::vector<double>> read_trtexec_times(std::string_view json) {
  std::vector<double> seconds;
  const auto add = [&](const nlohmann::json& query) {
    seconds.push_back(query.at("latencyMs").get<double>() / 1e3);
  };
  if (!for_each_record(json, add)) return device_failure("its file of times is garbled");
  return seconds;
}

// The profile looks like JSON, but the names are not escaped.
Result<TimedSteps> read_trtexec_profile(std::string_view text) {
  constexpr std::string_view kName = R"("name" : ")", kAfterName = R"(", "timeMs" : )";
  const Error garbled = device_failure("its profile is garbled");
  TimedSteps steps;
  for (const std::string_view line : split_lines(text)) {
    const size_t name = line.find(kName), end = line.rfind(kAfterName);
    if (name == std::string_view::npos) continue;
    const size_t first = name + kName.size();
    if (end == std::string_view::npos || end < first) return garbled;
    const std::optional<double> ms = number_after(R"("averageMs" : )", line.substr(end));
    if (!ms) return garbled;
    steps.push_back({{std::string(line.substr(first, end - first)), "layer", "TensorRT"}, *ms / 1e3});
  }
  if (steps.empty() || !trim_blanks(text).ends_with(']')) return garbled;
  return steps;
}

}  // namespace edgewise
