#include "report/text.h"

#include "base/text.h"
#include "report/layout.h"

namespace edgewise {
namespace {

constexpr auto kLeft = Table::Align::kLeft;

std::string percent(double fraction) { return fmt::format("{:.2f}%", 100 * fraction); }

std::string each_after(std::string_view prefix, const std::vector<std::string>& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += say("{}: {}", prefix, remark);
  return text;
}

std::string heading(const Path& model, const Target& target) {
  const EngineSetup& setup = target.setup;
  const std::string cores = join(setup.pinned_cores, [](int core) { return std::to_string(core); });
  return say("{} on {} ({}{}), {} back end, {}, {}{}", model.filename().string(),
             join(target.boards(), [](const auto& board) { return board->name(); }), setup.cpu,
             target.device->is_emulated() ? ", emulated" : "", target.backend->name, name_of(setup.isa),
             counted(setup.threads, "thread"), cores.empty() ? "" : " pinned to core " + cores);
}

std::string links_text(std::span<const Target> targets) {
  std::string text;
  for (const Device* board : remote_boards(targets)) {
    const Traffic& traffic = board->traffic();
    const int64_t sent = traffic.runner_bytes + traffic.model_bytes + traffic.sample_bytes;
    text += say("Sent {} to {}{}{}", sent == 0 ? "nothing" : format_bytes(sent), board->name(),
                traffic.reconnects == 0 ? "" : ", with " + counted(traffic.reconnects, "reconnection"),
                traffic.memory_bytes == 0
                    ? ""
                    : fmt::format(". Its store had no room for {}, which went to its memory",
                                  format_bytes(traffic.memory_bytes)));
  }
  return text;
}

std::string subject_text(const Subject& subject) {
  return heading(subject.model, subject.target) + each_after("Note", subject.notes) +
         links_text({&subject.target, 1});
}

std::string samples_text(std::string_view verb, int64_t used, const Path& source,
                         const std::vector<SkippedSample>& skipped) {
  std::string text = say("{} {} of {}", verb, counted(used, "sample"), source.string());
  constexpr size_t kMostNamed = 10;
  for (size_t i = 0; i < std::min(skipped.size(), kMostNamed); ++i) {
    text += say("Skipped {}", skipped[i].error.message());
  }
  if (skipped.size() > kMostNamed)
    text += say("Skipped {} more, which --json names", skipped.size() - kMostNamed);
  return text;
}

std::string calibration_text(const std::optional<CalibrationSummary>& calibration) {
  if (!calibration) return "";
  std::string text =
      samples_text("Calibrated on", calibration->samples, calibration->source, calibration->skipped);
  if (!calibration->overlap) return text;
  if (*calibration->overlap == 0) return text + say("No calibration sample was scored");
  return text +
         say("Calibration was not kept apart: its samples overlap {} of those scored, which may flatter "
             "calibrated variants. Give other samples with --calib.",
             *calibration->overlap);
}

std::string scored_text(const Evaluation& evaluation, const Path& data) {
  return samples_text("Scored", evaluation.score.samples(), data, evaluation.skipped) +
         (evaluation.resumed == 0
              ? ""
              : say("{} of those scores are from an earlier run that did not finish", evaluation.resumed));
}

std::string rounds_text(const Speed& speed) {
  std::string text;
  if (speed.rounds.size() > 1) {
    const auto [quickest, slowest] = std::ranges::minmax(speed.rounds, {}, &RoundCost::median_ms);
    text += say("rounds   {}, with medians from {} to {} ms: {} in the first, {} in the last",
                speed.rounds.size(), format_figure(quickest.median_ms), format_figure(slowest.median_ms),
                format_figure(speed.rounds.front().median_ms), format_figure(speed.rounds.back().median_ms));
  }
  if (const auto heat = speed.range_of(&runner::Reading::celsius))
    text += say("heat     {:.0f} C at first, {:.0f} at the end, {:.0f} at most", heat->first, heat->last,
                heat->most);
  if (const auto clock = speed.range_of(&runner::Reading::megahertz))
    text += say("clock    {:.0f} MHz at first, {:.0f} at the end, {:.0f} at least", clock->first, clock->last,
                clock->least);
  return text;
}

std::string starts_text(std::span<const Start> starts) {
  const Start& first = starts[0];
  std::string text =
      say("load     {} ms (cache {}{}), then {} ms for the first run", format_figure(first.load_ms),
          name_of(first.load.cache), first.load.is_tuned ? ", tuned" : "", format_figure(first.first_run_ms));
  if (starts.size() == 1) return text;
  const auto range = [&](double Start::*part) {
    const auto [least, most] = std::ranges::minmax(starts.subspan(1), {}, part);
    return fmt::format("{} to {} ms", format_figure(least.*part), format_figure(most.*part));
  };
  return text + say("restarts {}, with loads of {} and first runs of {}", starts.size() - 1,
                    range(&Start::load_ms), range(&Start::first_run_ms));
}

template <class Results>
std::string each_text(const Several<Results>& several) {
  std::string text;
  for (const auto& row : several.results) {
    const auto* failed = std::get_if<typename Several<Results>::Failed>(&row);
    text += text.empty() ? "" : "\n";
    text += failed ? subject_text(failed->subject) + say("Failed: {}", failed->error.describe())
                   : as_text(std::get<Results>(row));
  }
  return text;
}

std::string profile_text(const Profile& profile) {
  const auto row = [&](std::string name, std::string kind, const Cost& cost, std::string kernel) {
    return std::vector<std::string>{
        std::move(name),
        std::move(kind),
        fmt::format("{:.3f}", cost.ms),
        fmt::format("{:.1f}", profile.total.ms > 0 ? 100 * cost.ms / profile.total.ms : 0),
        cost.macs ? format_figure(static_cast<double>(cost.macs) / 1e6) : "",
        cost.macs ? fmt::format("{:.1f}", cost.gmacs_per_second()) : "",
        std::move(kernel)};
  };
  Table layers(
      {{"layer", kLeft}, {"operator", kLeft}, {"ms"}, {"%"}, {"MMAC"}, {"GMAC/s"}, {"kernel", kLeft}});
  for (const LayerCost& layer : profile.layers)
    layers.add(row(layer.name, layer.op, layer.cost, layer.kernel + (layer.is_chained ? ", chained" : "")));
  Table operators({{"operator", kLeft}, {"layers"}, {"ms"}, {"%"}, {"MMAC"}, {"GMAC/s"}, {"kernels", kLeft}});
  for (const OperatorCost& op : profile.operators) {
    operators.add(row(op.op, std::to_string(op.layers), op.cost, join(op.kernels)));
  }
  operators.add(row("all", std::to_string(profile.layers.size()), profile.total, ""));
  return layers.text() + "\n" + operators.text() + "\n";
}

std::vector<std::string> variant_cells(const VariantResult& variant, bool is_baseline) {
  if (!variant.evaluation) return {variant.recipe, "", "", "", "", "", "", std::string(variant.status())};
  std::string change, status = "no baseline";
  if (is_baseline) {
    status = "baseline";
  } else if (const auto& verdict = variant.verdict) {
    change = fmt::format("{:+.2f} [{:+.2f}, {:+.2f}]", 100 * verdict->change.value, 100 * verdict->change.low,
                         100 * verdict->change.high);
    status = verdict->unconfirmed ? "unconfirmed" : verdict->within_budget ? "within" : "over";
  }
  if (!variant.is_measured()) status = variant.status();
  const std::optional<Speed>& speed = variant.speed;
  return {
      variant.recipe,
      format_bytes(variant.model_bytes),
      percent(variant.evaluation->score.top(1).value),
      percent(variant.evaluation->score.top(5).value),
      change,
      speed ? fmt::format("{} ({})", format_figure(speed->latency.median), format_figure(speed->latency.p90))
            : "not timed",
      speed ? format_bytes(speed->peak_rss_bytes) : "",
      status};
}

std::string recommendation(std::span<const VariantResult> variants, double max_drop_points) {
  const VariantResult& baseline = variants.front();
  const VariantResult* best = best_of(variants);
  const std::string budget =
      fmt::format("a top-1 drop of {} point{}", max_drop_points, max_drop_points == 1 ? "" : "s");
  if (!best) return say("No variant is known to be within {}", budget);
  std::string text =
      fmt::format("{} within {}: {}", best->speed ? "Fastest" : "Smallest", budget, best->recipe);
  if (best != &baseline && baseline.speed) {
    text += fmt::format(", at {:.2f} times the speed of {}",
                        baseline.speed->latency.median / best->speed->latency.median, baseline.recipe);
  }
  if (best->verdict->unconfirmed) {
    text += " (unconfirmed: its interval crosses the budget, and more samples would narrow it)";
  }
  return paragraph(text) + say("Ship {} or {}", best->artifact.string(), best->model.string());
}

std::string sweep_text(const SweepResults& results, size_t target) {
  const std::span<const VariantResult> variants = results.variants_on(target);
  const VariantResult& baseline = variants.front();
  Table table({{"recipe", kLeft},
               {"size"},
               {"top-1"},
               {"top-5"},
               {"change [95%]"},
               {"ms (p90)"},
               {"memory"},
               {"budget", kLeft}});
  std::string remarks;
  for (const VariantResult& variant : variants) {
    table.add(variant_cells(variant, &variant == &baseline));
    remarks += each_after(variant.recipe, variant.notes);
    if (variant.evaluation) remarks += each_after(variant.recipe, variant.evaluation->warnings);
    if (variant.speed) remarks += each_after(variant.recipe, variant.speed->warnings());
    if (variant.failure) remarks += say("{} failed: {}", variant.recipe, variant.failure->describe());
  }
  std::string text = heading(results.model, baseline.target);
  if (baseline.evaluation) text += scored_text(*baseline.evaluation, results.data);
  if (target == 0) text += calibration_text(results.calibration);
  text += links_text({&baseline.target, 1}) + "\n" + table.text() + "\n" + remarks;
  if (target + 1 == results.targets.size()) text += say("Results are in {}", results.file.string());
  return text + recommendation(variants, results.max_drop_points);
}

}  // namespace

std::string as_text(const SweepResults& results) {
  std::string text;
  for (size_t target = 0; target < results.targets.size(); ++target)
    text += (target ? "\n" : "") + sweep_text(results, target);
  return text;
}

std::string as_text(const EvalResults& results) {
  const Evaluation& evaluation = results.evaluation;
  Table table({{"metric", kLeft}, {"value"}, {"95% interval"}});
  for (const int64_t k : {1, 5}) {
    const Estimate top = evaluation.score.top(k);
    table.add({fmt::format("top-{}", k), percent(top.value), percent(top.low) + " to " + percent(top.high)});
  }
  return subject_text(results.subject) + say("Preprocessing: {}", results.preprocess.describe()) +
         scored_text(evaluation, results.data) + each_after("Warning", evaluation.warnings) + "\n" +
         table.text();
}

std::string as_text(const BenchResults& results) {
  const Speed& speed = results.speed;
  return subject_text(results.subject) + "\n" + (speed.profile ? profile_text(*speed.profile) : "") +
         say("latency  median {} ms (min {}, p90 {}, p99 {}) over {}", format_figure(speed.latency.median),
             format_figure(speed.latency.min), format_figure(speed.latency.p90),
             format_figure(speed.latency.p99), counted(speed.runs, "run")) +
         say("rate     {} runs a second", format_figure(speed.runs_per_second)) + rounds_text(speed) +
         starts_text(speed.starts) + say("memory   {} at its peak", format_bytes(speed.peak_rss_bytes)) +
         each_after("Warning", speed.warnings());
}

std::string as_text(const Several<EvalResults>& several) { return each_text(several); }

std::string as_text(const Several<BenchResults>& several) {
  std::string sums;
  for (const auto& [device, rate] : runs_per_second_together(several))
    sums += say("Together on {}: {} runs a second", device, format_figure(rate));
  return each_text(several) + (sums.empty() ? "" : "\n") + sums;
}

std::string as_text(const DeviceList& list) {
  std::string text;
  for (const DeviceList::Entry& entry : list.entries) {
    text += (text.empty() ? "" : "\n") + say("{}", entry.name);
    if (!entry.device.ok()) {
      text += say("failed    {}", entry.device.error().describe());
    } else if (entry.removed) {
      text +=
          say("removed   {}, {}", counted(entry.removed->files, "file"), format_bytes(entry.removed->bytes));
    } else {
      const Device& device = **entry.device;
      const runner::Machine& machine = device.machine();
      const int64_t cores = std::ssize(machine.cores);
      if (!machine.soc.empty()) text += say("SoC       {}", machine.soc);
      text += say("CPU       {} ({}{}), {}{}, {} of memory", machine.cpu, machine.abi,
                  device.is_emulated() ? ", emulated" : "", counted(cores, "core"),
                  machine.big_cores == cores ? "" : fmt::format(" ({} big)", machine.big_cores),
                  format_bytes(machine.memory_bytes));
      text +=
          say("features  {}", join(machine.isas, name_of<Isa>)) + say("back ends {}", join(entry.backends));
      if (!device.folder().empty()) text += say("folder    {}", device.folder());
    }
  }
  return text;
}

std::string as_text(const RunResults& results) {
  std::string text = links_text({&results.subject.target, 1}) + each_after("Note", results.subject.notes);
  for (const RunResults::Output& output : results.outputs) {
    text += say("Wrote {}: '{}', {}", output.file.string(), output.port.name, output.port.type);
  }
  return text;
}

std::string as_text(const CompileResults& results) {
  const Artifact& artifact = results.artifact;
  std::string text =
      say("Wrote {} ({})", results.output.string(), format_bytes(std::ssize(artifact.file.bytes())));
  for (const Port& port : artifact.inputs) text += say("Input '{}': {}", port.name, port.type);
  for (const Port& port : artifact.outputs) text += say("Output '{}': {}", port.name, port.type);
  return text + each_after("Note", artifact.notes);
}

std::string as_text(const QuantizeResults& results) {
  std::string text = calibration_text(results.calibration);
  for (const std::string& note : results.notes) text += say("Note: {}", note);
  return text +
         say("Wrote {} ({}, {})", results.output.string(), results.recipe, format_bytes(results.bytes));
}

std::string as_text(const RecipeList& list) {
  std::string text;
  for (const Recipe& recipe : list.recipes) {
    text +=
        say("{:<10} {}{}", recipe.name, recipe.summary, recipe.needs_calibration ? " (needs --calib)" : "");
  }
  return text;
}

std::string as_text(const Version& version) { return say("edgewise {}", version.number); }

}  // namespace edgewise
