#include "report/json_parts.h"

namespace edgewise {

Json port_json(const Port& port) {
  return {{"name", port.name}, {"dtype", name_of(port.type.dtype)}, {"shape", port.type.shape}};
}

Json target_json(const Target& target) {
  return {{"device", target.device->name()},
          {"backend", target.backend->name},
          {"cpu", target.cpu},
          {"cores", target.cores},
          {"tool", text_or_null(target.tool)},
          {"backend_flags", json_list(target.choices.given,
                                      [](const auto& flag) {
                                        return flag.second.empty()
                                                   ? "--" + flag.first
                                                   : fmt::format("--{}={}", flag.first, flag.second);
                                      })},
          {"threads", target.threads > 0 ? Json(target.threads) : Json()},
          {"isa", target.tool.empty() ? Json(name_of(target.isa)) : Json()},
          {"pinned_cores", target.pinned_cores},
          {"abi", target.device->machine().abi},
          {"soc", text_or_null(target.device->machine().soc)},
          {"emulated", target.is_emulated},
          {"shared_with", json_list(target.replicas, [](const auto& twin) { return twin->name(); })}};
}

Json fitting_json(const ArtifactInfo& artifact) {
  Json json = Json::object();
  if (artifact.build_seconds) json["build_seconds"] = *artifact.build_seconds;
  double macs = 0;
  for (const auto& place : artifact.macs_by_processor) macs += static_cast<double>(place.second);
  for (const auto& [place, own] : artifact.macs_by_processor)
    json["mac_share"][place] = macs > 0 ? Json(own / macs) : Json();
  if (artifact.placement.empty()) return json;
  json["placement"] = json_list(artifact.placement, [](const runner::PlacedNode& node) {
    return Json{{"name", node.name}, {"op", node.op}, {"provider", node.provider}};
  });
  return json;
}

Json failure_json(const Error& error) {
  Json json{{"reason", error.describe()}, {"unsupported", error.kind() == ErrorKind::kUnsupported}};
  if (!error.log().empty()) json["tool_log"] = error.log();
  return json;
}

Json links_json(std::vector<std::shared_ptr<Device>> devices) {
  std::erase_if(devices, [](const auto& device) { return !device->is_remote(); });
  return json_list(devices, [](const std::shared_ptr<Device>& board) {
    const Traffic& traffic = board->traffic();
    return Json{{"device", board->name()},
                {"sent_bytes",
                 {{"runner", traffic.runner_bytes.load()},
                  {"models", traffic.model_bytes.load()},
                  {"samples", traffic.sample_bytes.load()}}},
                {"unstored_bytes", traffic.memory_bytes.load()},
                {"reconnects", traffic.reconnects.load()}};
  });
}

Json subject_json(const Subject& subject) {
  Json json{{"model", subject.model.string()}};
  json.update(target_json(subject.target));
  json["notes"] = subject.artifact.notes;
  json.update(fitting_json(subject.artifact));
  json["links"] = links_json(subject.target.devices());
  return json;
}

Json preprocess_json(const std::optional<Preprocess>& given) {
  if (!given) return nullptr;
  const Preprocess& preprocess = *given;
  const Normalization& normalization = preprocess.normalization;
  const auto for_each_channel = [&](const std::array<float, 3>& values) {
    // By way of the shortest decimal, so that 0.485f is not written as 0.48500001430511475.
    return json_list(std::span(values).first(preprocess.channels),
                     [](float value) { return std::strtod(fmt::to_string(value).c_str(), nullptr); });
  };
  return {{"preset", preprocess.preset},
          {"height", preprocess.height},
          {"width", preprocess.width},
          {"channels", preprocess.channels},
          {"fit", name_of(preprocess.fit)},
          {"resize", preprocess.resize},
          {"pad", preprocess.pad},
          {"anchor", name_of(preprocess.anchor)},
          {"interpolation", name_of(preprocess.interpolation)},
          {"rounding", name_of(preprocess.rounding)},
          {"exif", preprocess.exif},
          {"divisor", normalization.divisor},
          {"mean", for_each_channel(normalization.mean)},
          {"std", for_each_channel(normalization.deviation)},
          {"bgr", normalization.bgr}};
}

Json samples_json(int64_t used, const std::vector<SkippedSample>& skipped) {
  return {{"samples", used},
          {"skipped", skipped.size()},
          {"skipped_samples", json_list(skipped, [](const SkippedSample& s) { return s.error.message(); })}};
}

Json calibration_json(const std::optional<CalibrationSummary>& calibration) {
  if (!calibration) return nullptr;
  Json json{{"data", calibration->source.string()}};
  json.update(samples_json(calibration->samples, calibration->skipped));
  if (calibration->overlap) json["overlap"] = *calibration->overlap;
  return json;
}

}  // namespace edgewise
