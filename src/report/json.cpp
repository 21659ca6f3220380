#include "report/json.h"

#include "report/json_parts.h"
#include "report/operators.h"

namespace edgewise {
namespace {

Json with_cost(Json json, const Cost& cost) {
  json.update({{"ms", cost.ms}, {"macs", cost.macs}, {"gmacs_per_s", cost.gmacs_per_second()}});
  return json;
}

Json profile_json(const Profile& profile) {
  const auto layer_json = [](const LayerCost& layer) {
    return with_cost(
        {{"name", layer.name}, {"op", layer.op}, {"kernel", layer.kernel}, {"chained", layer.is_chained}},
        layer.cost);
  };
  const auto operator_json = [](const OperatorCost& op) {
    return with_cost({{"op", op.op}, {"layers", op.layers}, {"kernels", op.kernels}}, op.cost);
  };
  return with_cost({{"layers", json_list(profile.layers, layer_json)},
                    {"operators", json_list(profile.operators, operator_json)}},
                   profile.total);
}

Json range_json(const std::optional<Speed::Range>& range) {
  if (!range) return nullptr;
  return {{"first", range->first}, {"last", range->last}, {"min", range->least}, {"max", range->most}};
}

Json start_json(const Start& start) {
  Json json{
      {"load_ms", start.load_ms}, {"first_run_ms", start.first_run_ms}, {"cache", name_of(start.load.cache)}};
  if (start.load.cache == CacheUse::kUnavailable) json["cache_problem"] = start.load.cache_problem;
  for (const auto& [key, statistics] : start.backend.statistics) json[key] = Json::parse(statistics.json);
  return json;
}

Json round_json(const RoundCost& round) {
  return {{"start", round.start},
          {"runs", round.runs},
          {"median_ms", round.median_ms},
          {"temperature_c", number_or_null(round.after.celsius)},
          {"clock_mhz", number_or_null(round.after.megahertz)}};
}

Json results_json(const EvalResults& results) {
  Json json = subject_json(results.subject);
  json.update(scores_json(results.scores));
  if (!results.saved_detections.empty()) json["detections"] = results.saved_detections.string();
  return json;
}

Json results_json(const BenchResults& results) {
  Json json = subject_json(results.subject);
  mark_emulation(json, results.subject.artifact.emulated_format);
  json.update(speed_json(results.speed));
  return json;
}

template <class Results>
Json rows_json(const Several<Results>& several) {
  return json_list(several.results, [](const auto& row) {
    const auto* failed = std::get_if<typename Several<Results>::Failed>(&row);
    Json json{{"status", failed ? "failed" : "ok"}};
    if (failed) json.update(failure_json(failed->error));
    json.update(failed ? subject_json(failed->subject) : results_json(std::get<Results>(row)));
    return json;
  });
}

Json device_json(const DeviceList::Entry& entry) {
  Json json{{"name", entry.name}, {"status", entry.device.ok() ? "ok" : "failed"}};
  if (!entry.device.ok()) {
    json["reason"] = entry.device.error().describe();
    return json;
  }
  const Device& device = **entry.device;
  const runner::Machine& machine = device.machine();
  json.update({{"soc", text_or_null(machine.soc)},
               {"cpu", machine.cpu},
               {"abi", machine.abi},
               {"cores", machine.cores.size()},
               {"big_cores", machine.big_cores},
               {"memory_bytes", machine.memory_bytes},
               {"features", json_list(machine.isas, name_of<Isa>)},
               {"backends", entry.backends}});
  for (const auto& [backend, accelerators] : entry.accelerators)
    json[backend] = json_list(accelerators, [](const Description& one) { return Json::parse(one.json); });
  json.update({{"emulated", device.is_emulated()}, {"folder", text_or_null(device.folder())}});
  if (!entry.fetched.empty())
    json["fetched"] = json_list(entry.fetched, [](const Path& path) { return path.string(); });
  if (entry.removed) json["removed"] = {{"files", entry.removed->files}, {"bytes", entry.removed->bytes}};
  return json;
}

}  // namespace

Json estimate_json(const Estimate& estimate) {
  return {{"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}};
}

Json speed_json(const Speed& speed) {
  const Latency& ms = speed.latency;
  Json json{{"latency_ms", {{"min", ms.min}, {"median", ms.median}, {"p90", ms.p90}, {"p99", ms.p99}}},
            {"median_ms", estimate_json(speed.median_interval())},
            {"speedup", speed.speedup() ? estimate_json(*speed.speedup()) : Json()},
            {"runs", speed.runs},
            {"runs_per_s", speed.runs_per_second},
            {"peak_rss_bytes", speed.peak_rss_bytes},
            {"tuned", speed.starts[0].load.is_tuned}};
  json.update(start_json(speed.starts[0]));
  json.update({{"temperature_c", range_json(speed.range_of(&runner::Reading::celsius))},
               {"clock_mhz", range_json(speed.range_of(&runner::Reading::megahertz))},
               {"noisy", speed.is_noisy()},
               {"throttled", speed.throttling().has_value()},
               {"timing_warnings", speed.warnings()},
               {"starts", json_list(speed.starts, start_json)},
               {"rounds", json_list(speed.rounds, round_json)}});
  if (speed.profile) json["profile"] = profile_json(*speed.profile);
  return json;
}

void mark_emulation(Json& json, const std::string& format) {
  json["emulated_format"] = text_or_null(format);
  if (!format.empty()) json["emulated"] = true;
}

std::string json_document(Json members) {
  Json json = object_with_room(2 + members.size());
  json["schema"] = kSchema;
  json["version"] = Version{}.number;
  for (auto& [key, value] : members.get_ref<Json::object_t&>()) json[key] = std::move(value);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string as_json(const EvalResults& results) { return json_document(results_json(results)); }
std::string as_json(const BenchResults& results) { return json_document(results_json(results)); }
std::string as_json(const Several<EvalResults>& several) {
  return json_document({{"results", rows_json(several)}});
}

std::string as_json(const Several<BenchResults>& several) {
  const auto ranking_json = [&](const auto& fastest) {
    return Json{{"device", fastest.first}, {"models", json_list(fastest.second, [](const BenchResults* row) {
                                              return row->subject.model.string();
                                            })}};
  };
  const auto sum_json = [](const auto& sum) {
    return Json{{"device", sum.first}, {"runs_per_s", sum.second}};
  };
  return json_document({{"concurrent", several.ran_at_once},
                        {"fastest", json_list(fastest_on_each_device(several), ranking_json)},
                        {"together", json_list(runs_per_second_together(several), sum_json)},
                        {"results", rows_json(several)}});
}

std::string as_json(const DeviceList& list) {
  return json_document({{"devices", json_list(list.entries, device_json)}});
}

std::string as_json(const Readiness& readiness) {
  const auto check_json = [](const Readiness::Check& check) {
    const Result<std::string>& found = check.found;
    return Json{{"device", text_or_null(check.device)},
                {"name", check.name},
                {"ok", found.ok()},
                {"detail", text_or_null(found.ok() ? *found : found.error().message())},
                {"remedy", text_or_null(found.ok() ? "" : found.error().remedy())}};
  };
  return json_document({{"checks", json_list(readiness.checks, check_json)}});
}

std::string as_json(const RunResults& results) {
  Json json = subject_json(results.subject);
  json["outputs"] = json_list(results.outputs, [](const RunResults::Output& output) {
    Json entry = port_json(output.port);
    entry["file"] = output.file.string();
    return entry;
  });
  return json_document(std::move(json));
}

std::string as_json(const CompileResults& results) {
  const Artifact& artifact = results.artifact;
  const auto path_of = [&](const auto& other) { return sidecar_path(results.output, other.first).string(); };
  Json json{{"model", results.model.string()},
            {"backend", results.backend},
            {"tool", text_or_null(results.tool)},
            {"output", results.output.string()},
            {"size_bytes", artifact.file.bytes().size()},
            {"other_files", json_list(artifact.sidecars, path_of)},
            {"inputs", json_list(artifact.inputs, port_json)},
            {"outputs", json_list(artifact.outputs, port_json)},
            {"notes", artifact.notes}};
  json.update(fitting_json(artifact));
  return json_document(std::move(json));
}

std::string as_json(const PackageResults& results) {
  Json json{{"output", results.output.string()}, {"size_bytes", results.bytes}};
  json.update(Json::parse(results.manifest));
  return json_document(std::move(json));
}

std::string as_json(const OperatorList& list) {
  const auto row_json = [](const OperatorList::Row& row) {
    return Json{{"name", row.name}, {"limits", row.limits.empty() ? Json() : Json(row.limits)}};
  };
  return json_document({{"oldest_opset", list.oldest_opset},
                        {"newest_opset", list.newest_opset},
                        {"onnx", json_list(list.onnx, row_json)},
                        {"caffe", json_list(list.caffe, row_json)}});
}

std::string as_json(const CacheContents& cache) {
  const auto kind_json = [](const CacheContents::Kind& kind) {
    return Json{{"name", kind.folder}, {"files", kind.files}, {"bytes", kind.bytes}};
  };
  return json_document({{"folder", cache.folder.string()},
                        {"limit_bytes", cache.limit},
                        {"removed", cache.was_removed},
                        {"kinds", json_list(cache.kinds, kind_json)}});
}

std::string as_json(const WrittenFiles& written) {
  return json_document({{"files", json_list(written.files, [](const Path& file) { return file.string(); })}});
}

std::string as_json(const Error& error) {
  return json_document(
      {{"error", {{"status", static_cast<int>(error.kind())}, {"message", error.describe()}}}});
}

std::string as_json(const Version& /*version*/) { return json_document(Json::object()); }

}  // namespace edgewise
