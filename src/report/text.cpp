#include "report/text.h"

#include <cmath>

#include "report/layout.h"
#include "workflow/results/notes.h"

namespace edgewise {
namespace {

std::string rounds_text(const Speed& speed) {
  std::string text;
  if (speed.rounds.size() > 1) {
    const auto [quickest, slowest] = std::ranges::minmax(speed.rounds, {}, &RoundCost::median_ms);
    text += say("rounds   {}, with medians from {} to {} ms: {} in the first, {} in the last",
                speed.rounds.size(), format_significant(quickest.median_ms),
                format_significant(slowest.median_ms), format_significant(speed.rounds.front().median_ms),
                format_significant(speed.rounds.back().median_ms));
  }
  if (const auto heat = speed.range_of(&runner::SensorReading::celsius))
    text += say("heat     {:.0f} C at first, {:.0f} at the end, {:.0f} at most", heat->first, heat->last,
                heat->max);
  if (const auto clock = speed.range_of(&runner::SensorReading::megahertz))
    text += say("clock    {:.0f} MHz at first, {:.0f} at the end, {:.0f} at least", clock->first, clock->last,
                clock->min);
  return text;
}

std::string starts_text(std::span<const Start> starts) {
  const Start& first = starts[0];
  if (std::isnan(first.load_ms)) return "";
  if (std::isnan(first.first_run_ms)) return say("load     {} ms", format_significant(first.load_ms));
  std::string text = say("load     {} ms (cache {}{}), then {} ms for the first run",
                         format_significant(first.load_ms), name_of(first.load.cache),
                         first.load.is_tuned ? ", tuned" : "", format_significant(first.first_run_ms));
  for (const auto& [key, statistics] : first.backend.statistics) text += say("{}", statistics.text);
  if (starts.size() == 1) return text;
  const auto range = [&](double Start::*part) {
    const auto [fastest, slowest] = std::ranges::minmax(starts.subspan(1), {}, part);
    return fmt::format("{} to {} ms", format_significant(fastest.*part), format_significant(slowest.*part));
  };
  return text + say("restarts {}, with loads of {} and first runs of {}", starts.size() - 1,
                    range(&Start::load_ms), range(&Start::first_run_ms));
}

template <class Results>
std::string each_text(const ResultList<Results>& list) {
  std::string text;
  for (const auto& row : list.results) {
    const auto* failed = std::get_if<FailedRun>(&row);
    text += text.empty() ? "" : "\n";
    text += failed ? run_text(failed->run) + say("Failed: {}", failed->error.describe())
                   : as_text(std::get<Results>(row));
  }
  return text;
}

std::string profile_text(const Profile& profile) {
  const auto row = [&](std::string name, std::string kind, const Cost& cost, std::string kernel) {
    return std::vector<Cell>{
        std::move(name),
        std::move(kind),
        fmt::format("{:.3f}", cost.ms),
        fmt::format("{:.1f}", profile.total.ms > 0 ? 100 * cost.ms / profile.total.ms : 0),
        cost.macs ? format_significant(static_cast<double>(cost.macs) / 1e6) : "",
        cost.macs ? fmt::format("{:.1f}", cost.gmacs_per_second()) : "",
        std::move(kernel)};
  };
  Table layers{
      {{"layer", kLeft}, {"operator", kLeft}, {"ms"}, {"%"}, {"MMAC"}, {"GMAC/s"}, {"kernel", kLeft}}};
  for (const LayerCost& layer : profile.layers)
    layers.add(row(layer.name, layer.op, layer.cost, layer.kernel + (layer.is_chained ? ", chained" : "")));
  Table operators{{{"operator", kLeft}, {"layers"}, {"ms"}, {"%"}, {"MMAC"}, {"GMAC/s"}, {"kernels", kLeft}}};
  for (const OperatorCost& op : profile.operators) {
    operators.add(row(op.op, std::to_string(op.layers), op.cost, join(op.kernels)));
  }
  operators.add(row("all", std::to_string(profile.layers.size()), profile.total, ""));
  return layers.text() + "\n" + operators.text() + "\n";
}

}  // namespace

std::string run_text(const RunInfo& run) {
  return say("{} on {}", run.model.filename().string(), run.target.description) +
         each_after("Note", run.artifact.notes) + paragraphs(link_notes(run.links));
}

std::string as_text(const BenchResults& results) {
  const Speed& speed = results.speed;
  return run_text(results.run) + "\n" + (speed.profile ? profile_text(*speed.profile) : "") +
         say("latency  median {} ms (min {}, p90 {}, p99 {}) over {}",
             format_significant(speed.latency.median), format_significant(speed.latency.min),
             format_significant(speed.latency.p90), format_significant(speed.latency.p99),
             counted(speed.runs, "run")) +
         (speed.speedup() && speed.speedup()->high > speed.speedup()->low
              ? say("speedup  {} over the first model", ratio_text(*speed.speedup()))
              : "") +
         say("rate     {} runs a second", format_significant(speed.runs_per_second)) + rounds_text(speed) +
         starts_text(speed.starts) + say("memory   {} at its peak", format_bytes(speed.peak_rss_bytes)) +
         each_after("Warning", speed.warnings());
}

std::string as_text(const ResultList<EvalResults>& list) { return each_text(list); }

std::string as_text(const ResultList<BenchResults>& list) {
  std::string sums;
  for (const auto& [device, rate] : combined_throughput(list))
    sums += say("Together on {}: {} runs a second", device, format_significant(rate));
  for (const auto& [device, names] : fastest_models(list)) {
    sums += say("Fastest on {}: {}{}", device, in_a_sentence(names, "and"),
                names.size() > 1 ? ", which cannot be told apart" : "");
  }
  return each_text(list) + (sums.empty() ? "" : "\n") + sums;
}

std::string as_text(const DeviceList& list) {
  std::string text;
  for (const DeviceList::Entry& entry : list.entries) {
    text += (text.empty() ? "" : "\n") + say("{}", entry.name);
    if (entry.failure) {
      text += say("failed    {}", entry.failure->describe());
    } else if (entry.removed) {
      text +=
          say("removed   {}, {}", counted(entry.removed->files, "file"), format_bytes(entry.removed->bytes));
    } else {
      const runner::Machine& machine = entry.machine;
      const int64_t cores = std::ssize(machine.cores);
      if (!machine.soc.empty()) text += say("SoC       {}", machine.soc);
      text += say("CPU       {} ({}{}), {}{}, {} of memory", machine.cpu, machine.abi,
                  entry.is_emulated ? ", emulated" : "", counted(cores, "core"),
                  machine.big_cores == cores ? "" : fmt::format(" ({} big)", machine.big_cores),
                  format_bytes(machine.memory_bytes));
      text +=
          say("features  {}", join(machine.isas, name_of<Isa>)) + say("back ends {}", join(entry.backends));
      for (const auto& [backend, accelerators] : entry.accelerators) {
        for (const Description& accelerator : accelerators) text += say("{}", accelerator.text);
      }
      if (!entry.folder.empty()) text += say("folder    {}", entry.folder);
    }
    for (const Path& file : entry.fetched) text += say("fetched   {}", file.string());
  }
  return text;
}

std::string as_text(const Readiness& readiness) {
  std::string text = "This installation\n";
  for (std::string_view device; const Readiness::Check& check : readiness.checks) {
    if (std::exchange(device, check.device) != check.device) text += "\n" + say("{}", check.device);
    const Result<std::string>& found = check.found;
    if (found.ok()) {
      text += hanging("ok       ", found->empty() ? check.name : check.name + ": " + *found);
      continue;
    }
    text += hanging("missing  ", check.name + ": " + found.error().message());
    if (!found.error().remedy().empty()) text += hanging("         ", "To get it: " + found.error().remedy());
  }
  return text;
}

std::string as_text(const RunResults& results) {
  std::string text =
      paragraphs(link_notes(results.run.links)) + each_after("Note", results.run.artifact.notes);
  for (const RunResults::Output& output : results.outputs) {
    text += say("Wrote {}: '{}', {}", output.file.string(), output.port.name, output.port.type);
  }
  return text;
}

std::string as_text(const CompileResults& results) {
  const Artifact& artifact = results.artifact;
  std::string text =
      say("Wrote {} ({})", results.output.string(), format_bytes(std::ssize(artifact.file.bytes())));
  for (const auto& [extension, file] : artifact.sidecars)
    text += say("Wrote {} ({})", sidecar_path(results.output, extension).string(),
                format_bytes(std::ssize(file.bytes())));
  if (artifact.build_seconds)
    text += say("Built by {} in {} s", results.tool, format_significant(*artifact.build_seconds));
  for (const Port& port : artifact.inputs) text += say("Input '{}': {}", port.name, port.type);
  for (const Port& port : artifact.outputs) text += say("Output '{}': {}", port.name, port.type);
  return text + each_after("Note", artifact.notes);
}

std::string as_text(const PackageResults& results) {
  const package::Request& request = results.request;
  std::string text;
  for (const package::Model& model : request.models) {
    text += say("{}{}: {}, {}, {}", model.name, model.recipe.empty() ? "" : " (" + model.recipe + ")",
                format_bytes(std::ssize(model.plan.file.bytes())), join(model.options()),
                model.tuned_for.empty() ? "untuned" : "tuned for " + join(model.tuned_for));
    text += each_after("Note", model.plan.notes);
    if (model.is_confirmed == false)
      text += say("Warning: {} is the sweep's likely winner, and is unconfirmed", model.name) +
              paragraphs(model.warnings);
  }
  return text + say("Wrote {} ({}): lib{}.a for {}, with the weights {}", results.output.string(),
                    format_bytes(results.bytes), request.name, join(request.architectures),
                    request.embeds_weights ? "in it" : "in models/");
}

std::string as_text(const DryRun& run) {
  Table table{{{"step", kLeft},
               {"model", kLeft},
               {"recipe", kLeft},
               {"device", kLeft},
               {"back end", kLeft},
               {"", kLeft}}};
  std::string failures;
  for (const StepSummary& step : run.steps) {
    table.add({name_of(step.kind), step.model, step.recipe, step.device, step.backend,
               step.is_pending() ? "to do" : name_of(step.status)});
    if (step.status == StepStatus::kFailed)
      failures += say("{} would fail: {}", step.model, step.failure->describe());
  }
  return paragraphs(run.notes) + table.text() + "\n" + failures +
         say("{}: {} cached, and {} to do", counted(std::ssize(run.steps), "step"),
             std::ranges::count_if(run.steps, &StepSummary::has_result),
             std::ranges::count_if(run.steps, &StepSummary::is_pending));
}

std::string as_text(const CacheContents& cache) {
  Table table{{{"folder", kLeft}, {"files"}, {"size"}, {"what it holds", kLeft}}};
  int64_t bytes = 0;
  for (const CacheContents::Kind& kind : cache.kinds) {
    table.add({kind.folder, kind.files, format_bytes(kind.bytes), kind.holds});
    bytes += kind.bytes;
  }
  if (cache.was_removed) return say("Removed {} from {}", format_bytes(bytes), cache.folder.string());
  return table.text() + "\n" +
         say("{} holds {}. The first three folders are kept within {}", cache.folder.string(),
             format_bytes(bytes), format_bytes(cache.limit));
}

std::string as_text(const WrittenFiles& written) {
  std::string text;
  for (const Path& file : written.files) text += say("Wrote {}", file.string());
  return text;
}

std::string as_text(const Version& version) { return say("edgewise {}", version.number); }

std::string as_text(const QuantizeResults& results) {
  std::string text = paragraphs(calibration_notes(results.calibration));
  if (!results.saved_calibration.empty()) text += say("Wrote {}", results.saved_calibration.string());
  if (results.output.empty()) return text;
  if (results.search) text += each_after(results.recipe, search_notes(*results.search));
  if (results.coverage && results.coverage->quantized_weights > 0)
    text += say("Its {}", coverage_text(*results.coverage));
  if (const std::optional<double> sqnr = results.sqnr_db())
    text += say("Its outputs have an SQNR of {:.1f} dB on {}", *sqnr,
                counted(results.validation->samples, "sample"));
  return text + each_after("Note", results.notes) + each_after("Warning", results.warnings()) +
         say("Wrote {} ({}, {})", results.output.string(), results.recipe, format_bytes(results.bytes));
}

std::string as_text(const RecipeList& list) {
  Table table{{{"recipe", kLeft}, {"what it makes", kLeft}, {"--calib", kLeft}}};
  for (const Recipe& recipe : list.recipes)
    table.add({recipe.name, recipe.summary,
               recipe.needs_calibration()  ? "needed"
               : recipe.uses_calibration() ? "optional"
                                           : ""});
  return table.text();
}

std::string as_text(const Comparison& comparison) {
  const std::vector<Comparison::Difference>& differences = comparison.differences;
  const auto target_of = [](const Comparison::Difference& d) {
    return std::tie(d.model, d.device, d.backend);
  };
  std::string text;
  for (auto first = differences.begin(), next = first; first != differences.end(); first = next) {
    Table table{{{"recipe", kLeft}, {"what", kLeft}, {"old"}, {"new"}, {"change"}, {"", kLeft}}};
    for (; next != differences.end() && target_of(*next) == target_of(*first); ++next)
      table.add({next->recipe, next->metric_name.empty() ? next->what : next->metric_name, next->before.text,
                 next->after.text, next->change, next->verdict()});
    text += say("{} on {}, {} back end", first->model, first->device, first->backend) + table.text() + "\n";
  }
  const std::string compared = counted(comparison.variants, "variant");
  return text + paragraphs(comparison.notes) +
         (differences.empty() ? say("Nothing changed beyond noise in {}", compared)
          : comparison.regressions() == 0
              ? say("No regression in {}", compared)
              : say("{} in {}", counted(comparison.regressions(), "regression"), compared));
}

}  // namespace edgewise
