#include "targets/backends/qnn/profile.h"

#include <map>

#include "base/text.h"
#include "host/text_file.h"

namespace edgewise {

Result<QnnProfile> QnnProfile::read(std::string_view csv) {
  enum Column { kTimestamp, kMessage, kAmount, kUnit, kSource, kLevel, kIdentifier };
  QnnProfile profile;
  std::map<std::string_view, size_t> index_of;
  bool has_header = false;
  for (const std::string_view line : split_lines(csv)) {
    const std::vector<std::string_view> row = split(line, ',');
    if (row.size() <= kIdentifier ||
        !std::exchange(has_header, has_header || row[kTimestamp] == "Msg Timestamp"))
      continue;
    const bool is_whole_run = row[kSource] == "NETRUN" && row[kLevel] == "ROOT" && row[kUnit] == "US",
               is_node = row[kLevel] == "SUB-EVENT" && row[kUnit] == "CYCLES";
    if (!is_whole_run && !is_node) continue;
    const std::optional<double> amount = parse_number<double>(row[kAmount]);
    if (!(amount >= 0 && amount < 1e18))
      return device_failure("its profile is garbled at '{}'", line.substr(0, 100));
    if (is_whole_run && row[kMessage] == "EXECUTE") profile.run_seconds.push_back(*amount / 1e6);
    if (is_whole_run && row[kMessage] == "INIT") profile.load_seconds = *amount / 1e6;
    if (!is_node) continue;
    // As in "/conv1/Conv:OpId_17 (cycles)". The name may hold commas.
    const std::string_view identifier = line.substr(row[kIdentifier].data() - line.data());
    const std::string_view name = identifier.substr(0, identifier.rfind("OpId_") - 1);
    if (index_of.emplace(name, profile.cycles.size()).second)
      profile.cycles.push_back({{std::string(name), "node", "HTP"}});
    profile.cycles[index_of[name]].seconds += *amount;
  }
  if (!has_header) return device_failure("its profile is garbled: it has no header");
  return profile;
}

TimedSteps QnnProfile::shares_of(double seconds) const {
  double all = 0;
  for (const TimedStep& node : cycles) all += node.seconds;
  TimedSteps steps = all > 0 ? cycles : TimedSteps();
  for (TimedStep& step : steps) step.seconds *= seconds / all;
  return steps;
}

}  // namespace edgewise
