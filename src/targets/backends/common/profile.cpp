#include "targets/backends/common/profile.h"

#include <nlohmann/json.hpp>

namespace edgewise {

void set_profile(const TimedSteps& steps, runner::Loaded& loaded, runner::Timings& timings) {
  loaded.steps.clear();
  for (const TimedStep& one : steps) {
    loaded.steps.push_back(one.step);
    timings.step_seconds.push_back(one.seconds);
  }
}

bool for_each_record(std::string_view json, const std::function<void(const nlohmann::json&)>& visit) {
  using Event = nlohmann::json::parse_event_t;
  try {
    return nlohmann::json::parse(json,
                                 [&](int depth, Event event, const nlohmann::json& record) {
                                   if (depth != 1 || event != Event::object_end) return true;
                                   visit(record);
                                   return false;
                                 })
        .is_array();
  } catch (const nlohmann::json::exception&) {
    return false;
  }
}

}  // namespace edgewise
