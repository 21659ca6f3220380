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
  return say("{} on {} ({}{}), {} back end, {}, {}", model.filename().string(), target.device->name(),
             target.setup.cpu, target.device->is_emulated() ? ", emulated" : "", target.backend->name,
             name_of(target.setup.isa), counted(target.setup.threads, "thread"));
}

std::string subject_text(const Subject& subject) {
  return heading(subject.model, subject.target) + each_after("Note", subject.notes);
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

std::string speed_warnings(std::string_view prefix, const Speed& speed) {
  std::string text;
  if (speed.latency.is_noisy())
    text += say("{}: the timings are noisy; stop other work on the device", prefix);
  if (speed.load.cache == CacheUse::kUnavailable)
    text += say("{}: the packed weights could not be cached, so every load packs them: {}", prefix,
                speed.load.cache_problem);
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
  if (!variant.is_measured()) return {variant.recipe, "", "", "", "", "", "", std::string(variant.status())};
  std::string change, status = "no baseline";
  if (is_baseline) {
    status = "baseline";
  } else if (const auto& verdict = variant.verdict) {
    change = fmt::format("{:+.2f} [{:+.2f}, {:+.2f}]", 100 * verdict->change.value, 100 * verdict->change.low,
                         100 * verdict->change.high);
    status = verdict->unconfirmed ? "unconfirmed" : verdict->within_budget ? "within" : "over";
  }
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

std::string recommendation(const SweepResults& results) {
  const VariantResult& baseline = results.variants.front();
  const VariantResult* best = results.recommended();
  const std::string budget = fmt::format("a top-1 drop of {} point{}", results.max_drop_points,
                                         results.max_drop_points == 1 ? "" : "s");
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

}  // namespace

std::string as_text(const SweepResults& results) {
  const VariantResult& baseline = results.variants.front();
  Table table({{"recipe", kLeft},
               {"size"},
               {"top-1"},
               {"top-5"},
               {"change [95%]"},
               {"ms (p90)"},
               {"memory"},
               {"budget", kLeft}});
  std::string remarks;
  for (const VariantResult& variant : results.variants) {
    table.add(variant_cells(variant, &variant == &baseline));
    remarks += each_after(variant.recipe, variant.notes);
    if (variant.evaluation) remarks += each_after(variant.recipe, variant.evaluation->warnings);
    if (variant.speed) remarks += speed_warnings(variant.recipe, *variant.speed);
    if (variant.failure) remarks += say("{} failed: {}", variant.recipe, variant.failure->describe());
  }
  std::string text = heading(results.model, baseline.target);
  if (const auto& evaluation = baseline.evaluation) {
    text += samples_text("Scored", evaluation->score.samples(), results.data, evaluation->skipped);
  }
  return text + calibration_text(results.calibration) + "\n" + table.text() + "\n" + remarks +
         say("Results are in {}", results.file.string()) + recommendation(results);
}

std::string as_text(const EvalResults& results) {
  const Evaluation& evaluation = results.evaluation;
  Table table({{"metric", kLeft}, {"value"}, {"95% interval"}});
  for (const int64_t k : {1, 5}) {
    const Estimate top = evaluation.score.top(k);
    table.add({fmt::format("top-{}", k), percent(top.value), percent(top.low) + " to " + percent(top.high)});
  }
  return subject_text(results.subject) + say("Preprocessing: {}", results.preprocess.describe()) +
         samples_text("Scored", evaluation.score.samples(), results.data, evaluation.skipped) +
         each_after("Warning", evaluation.warnings) + "\n" + table.text();
}

std::string as_text(const BenchResults& results) {
  const Speed& speed = results.speed;
  return subject_text(results.subject) + "\n" + (speed.profile ? profile_text(*speed.profile) : "") +
         say("latency  median {} ms (min {}, p90 {}, p99 {}) over {}", format_figure(speed.latency.median),
             format_figure(speed.latency.min), format_figure(speed.latency.p90),
             format_figure(speed.latency.p99), counted(speed.runs, "run")) +
         say("load     {} ms (cache {}{}), then {} ms for the first run", format_figure(speed.load_ms),
             name_of(speed.load.cache), speed.load.is_tuned ? ", tuned" : "",
             format_figure(speed.first_run_ms)) +
         say("memory   {} at its peak", format_bytes(speed.peak_rss_bytes)) +
         speed_warnings("Warning", speed);
}

std::string as_text(const RunResults& results) {
  std::string text = each_after("Note", results.subject.notes);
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
