// These records are written to JSON, and never read back or cached.
#include "workflow/results/commands.h"

#include "workflow/results/notes.h"

namespace edgewise {
namespace {

template <class Results>
void result_list_fields(RecordVisitor& visit, ResultList<Results>& list) {
  visit.objects("results", list.results, [&](std::variant<Results, FailedRun>& row) {
    FailedRun* failed = std::get_if<FailedRun>(&row);
    visit.derived("status", failed ? "failed" : "ok");
    if (!failed) return visit.flatten(std::get<Results>(row));
    std::optional<Error> error = failed->error;
    failure_fields(visit, error);
    visit.flatten(failed->run);
  });
}

}  // namespace

RunInfo RunInfo::of(const Path& model, const Target& target, const ArtifactInfo& artifact) {
  return {.model = model,
          .target = TargetInfo::of(target),
          .artifact = artifact,
          .links = LinkStats::of(target.devices())};
}

void Scores::fields(RecordVisitor& visit) {
  visit.flatten(protocol);
  visit.flatten(score_check);
  if (against) {
    visit.object("against", [&] {
      visit("model", against->model);
      visit.object("metrics", [&] {
        for (Metric& metric : against->evaluation.metrics) visit(metric.key, metric.value);
      });
    });
    visit.derived("change", changes());
  }
  visit.flatten(evaluation);
}

void ValidationResults::Inputs::fields(RecordVisitor& visit) {
  visit.derived("kind", random_inputs ? "noise" : data.empty() ? "files" : "data");
  visit("samples", samples);
  skipped_fields(visit, skipped);
  if (random_inputs) {
    visit("seed", random_inputs->seed);
    const auto& range = random_inputs->range;
    visit.derived("range", range ? std::optional(std::vector{range->first, range->second}) : std::nullopt);
  } else if (data.empty()) {
    visit("files", files);
  } else {
    visit("data", data);
    visit("preprocess", preprocess);
  }
}

void fields(RecordVisitor& visit, ResultList<EvalResults>& list) { result_list_fields(visit, list); }

void fields(RecordVisitor& visit, ResultList<BenchResults>& list) {
  visit("concurrent", list.is_concurrent);
  visit.objects("fastest", fastest_models(list), [&](auto& fastest) {
    visit.derived("device", fastest.first);
    visit("models", fastest.second);
  });
  visit.objects("together", combined_throughput(list), [&](auto& sum) {
    visit.derived("device", sum.first);
    visit("runs_per_s", sum.second);
  });
  result_list_fields(visit, list);
}

std::map<std::string, double> combined_throughput(const ResultList<BenchResults>& list) {
  std::map<std::string, double> sums;
  for (const auto& row : list.results) {
    if (const auto* results = std::get_if<BenchResults>(&row); results && list.is_concurrent)
      sums[results->run.target.device] += results->speed.runs_per_second;
  }
  return sums;
}

std::map<std::string, Strings> fastest_models(const ResultList<BenchResults>& list) {
  std::map<std::string, std::vector<const BenchResults*>> by_device;
  for (const auto& row : list.results) {
    if (const auto* results = std::get_if<BenchResults>(&row); results && !list.is_concurrent)
      by_device[results->run.target.device].push_back(results);
  }
  std::map<std::string, Strings> fastest;
  for (const auto& [device, rows] : by_device) {
    if (rows.size() < 2) continue;
    std::vector<const Speed*> speeds;
    for (const BenchResults* row : rows) speeds.push_back(&row->speed);
    for (const size_t index : tied_for_fastest(speeds)) fastest[device].push_back(rows[index]->run.model);
  }
  return fastest;
}

DeviceList::Entry DeviceList::Entry::of(const Device& device) {
  return {.name = device.name(),
          .machine = device.machine(),
          .is_emulated = device.is_emulated(),
          .folder = device.folder()};
}

void DeviceList::Entry::fields(RecordVisitor& visit) {
  visit("name", name);
  visit.derived("status", failure ? "failed" : "ok");
  if (failure) return visit.derived("reason", failure->describe());
  visit("soc", machine.soc, kNullIfEmpty);
  visit("cpu", machine.cpu);
  visit("abi", machine.abi);
  visit.derived("cores", machine.cores.size());
  visit("big_cores", machine.big_cores);
  visit("memory_bytes", machine.memory_bytes);
  visit("features", machine.isas);
  visit("backends", backends);
  for (const auto& [backend, descriptions] : accelerators) {
    std::vector<RawJson> list;
    for (const Description& description : descriptions) list.push_back({description.json});
    visit(backend, list);
  }
  visit("emulated", is_emulated);
  visit("folder", folder, kNullIfEmpty);
  visit("fetched", fetched, kOmitIfEmpty);
  if (!removed) return;
  visit.object("removed", [&] {
    visit("files", removed->files);
    visit("bytes", removed->bytes);
  });
}

void CompileResults::fields(RecordVisitor& visit) {
  std::vector<Path> other_files;
  other_files.reserve(artifact.sidecars.size());
  for (const auto& sidecar : artifact.sidecars) other_files.push_back(sidecar_path(output, sidecar.first));
  visit("model", model);
  visit("backend", backend);
  visit("tool", tool, kNullIfEmpty);
  visit("output", output);
  visit.derived("size_bytes", artifact.file.bytes().size());
  visit("other_files", other_files);
  visit("inputs", artifact.inputs);
  visit("outputs", artifact.outputs);
  visit("notes", artifact.notes);
  compiler_fields(visit, artifact);
}

void PackageResults::fields(RecordVisitor& visit) {
  visit("output", output);
  visit("size_bytes", bytes);
  Named<RawJson> members;
  if (read_json(manifest, [&](RecordVisitor& reader) { reader.flatten(members); }).ok())
    visit.flatten(members);
}

std::optional<double> QuantizeResults::sqnr_db() const {
  if (!validation || validation->uses_random_inputs) return std::nullopt;
  double worst = kExactDb;
  for (const OutputCheck& check : validation->outputs)
    worst = std::fmin(worst, check.similarity.not_finite() > 0 ? -kExactDb : check.sqnr_db);
  return worst;
}

Strings QuantizeResults::warnings() const {
  if (!validation || validation->passed()) return {};
  return {fmt::format(
      "the variant fails validation: {}. `validate --layers` says where, and --keep-float or --recipe "
      "auto may fix it",
      failure_text(*validation))};
}

void RecipeList::fields(RecordVisitor& visit) {
  visit.objects("recipes", recipes, [&](const Recipe& recipe) {
    visit.derived("name", recipe.name);
    visit.derived("summary", recipe.summary);
    visit.derived("needs_calibration", recipe.needs_calibration());
    visit.derived("default", recipe.is_default);
  });
}

void Readiness::fields(RecordVisitor& visit) {
  visit.objects("checks", std::span(checks), [&](Check& check) {
    const Result<std::string>& found = check.found;
    visit("device", check.device, kNullIfEmpty);
    visit("name", check.name);
    visit.derived("ok", found.ok());
    visit.derived("detail", found.ok() ? *found : found.error().message(), kNullIfEmpty);
    visit.derived("remedy", found.ok() ? "" : found.error().remedy(), kNullIfEmpty);
  });
}

void fields(RecordVisitor& visit, CacheContents& cache) {
  visit("folder", cache.folder);
  visit("limit_bytes", cache.limit);
  visit("removed", cache.was_removed);
  visit.objects("kinds", cache.kinds, [&](CacheContents::Kind& kind) {
    visit("name", kind.folder);
    visit("files", kind.files);
    visit("bytes", kind.bytes);
  });
}

}  // namespace edgewise
