#include "workflow/sweep/sweep.h"

#include "base/environment.h"
#include "cli/console.h"
#include "cli/sweep_flags.h"
#include "cli/sweep_output.h"
#include "host/post.h"
#include "report/sweep/reports.h"
#include "targets/backends/backend.h"
#include "workflow/cluster/cluster.h"
#include "workflow/results/results_file.h"
#include "workflow/results/verdict.h"

namespace edgewise::cli {
namespace {

// Any failure is the command's, but for another back end that does not take a variant. That has said so in
// its row, which will do if the device has other results.
Result<void> check_failures(std::span<const VariantResult> rows, const std::string& place) {
  const bool has_results = std::ranges::any_of(rows, [](const VariantResult& row) { return !row.failure; });
  for (const bool is_baseline : {true, false}) {
    for (const VariantResult& row : rows) {
      if (!row.failure || (row.variant_index == 0) != is_baseline) continue;
      const bool is_on_cpu = row.backend == reference_backend().name;
      if (has_results && !is_on_cpu && row.failure->kind() == ErrorKind::kUnsupported) continue;
      return row.failure->within("the {}{}, {}{}, failed", is_baseline ? "baseline" : "variant", place,
                                 row.recipe, is_on_cpu ? "" : " on " + row.backend);
    }
  }
  return {};
}

Result<Outcome> outcome_of(const SweepResults& results, const SweepRequest& request) {
  bool is_missed = false;
  for (const ModelResults& model : results.models) {
    for (const DeviceResults& group : model.by_device()) {
      const std::span<const VariantResult> rows = group.rows;
      EW_TRY(check_failures(rows, results.models.size() > 1 ? " of " + model.name : ""));
      // Stages that are left out cannot miss a budget.
      const auto is_open = [&](const VariantResult& row) {
        return !request.stages.empty() && !row.failure && !row.budgets.within;
      };
      is_missed = is_missed || !model.is_baseline_sound() ||
                  (!best_of(rows).variant && std::ranges::none_of(rows, is_open));
    }
  }
  return is_missed ? Outcome::kThresholdMissed : Outcome::kDone;
}

class SweepCommand : public Command {
 public:
  Help help() const override {
    return {
        "sweep", "Make variants, measure each, and say which to ship",
        "edgewise sweep model.onnx --data val/ --calib train/ --preprocess imagenet --max-drop 0.5 -o out"};
  }

  void declare(Flags& flags) override {
    flags.text({"MODEL", "", "A model, its https address, or a project; default: edgewise.yaml"}, subject_);
    flags_.declare(flags);
  }

  Result<Outcome> run(Console& console) override {
    if (const char* remote_task = environment_value(kRemoteTaskVariable)) {
      EW_TRY(run_remote_task(EW_TRY(sweep_request(subject_, typed)), remote_task));
      return Outcome::kDone;
    }
    if (flags_.post.empty()) return sweep(console);
    const Result<Collector> collector = Collector::at(flags_.post).within("--post");
    if (!collector.ok()) return refused(collector.error());
    Result<Outcome> outcome = sweep(console);
    if (flags_.is_dry) return outcome;
    const Result<void> posted =
        collector->post(without_private_data(final_json_.empty() ? as_json(outcome.error()) : final_json_));
    if (!posted.ok() && outcome.ok()) return posted.error();
    if (!posted.ok()) console.notice()(posted.error().message());
    return outcome;
  }

  void on_wrong_usage(const Error& error) override { (void)refused(error); }

 private:
  // For a sweep that is refused before it has a request.
  Error refused(const Error& error) const {
    const std::optional<Path> folder = output_folder_of(subject_, typed);
    if (!folder || find_setting(typed, "dry-run")) return error;
    std::vector<Path> reports = {*folder / "report.html"}, inputs;
    if (const project::Setting* given = find_setting(typed, "report"))
      reports.insert(reports.end(), given->values.begin(), given->values.end());
    if (const project::Setting* given = find_setting(typed, "preprocess"))
      inputs.emplace_back(given->values[0]);
    SweepOutput(*folder, reports).withdraw_earlier(error, inputs);
    return error;
  }

  Result<Outcome> sweep(Console& console) {
    Result<SweepRequest> asked = sweep_request(subject_, typed);
    if (!asked.ok()) return refused(asked.error());
    SweepRequest& request = *asked;
    SweepOutput output(request.folder, request.other_outputs);
    output.describe(request);
    request.progress = console.progress();
    request.notice = console.notice();
    if (flags_.is_verbose) request.log = console.notice();

    // Earlier results may be where the preprocessing is read from.
    std::vector<Path> inputs;
    for (const ModelRequest& model : request.models) inputs.emplace_back(model.scoring.preprocess.preset);
    if (!request.is_dry) output.withdraw_earlier(invalid("it was stopped as it started"), inputs);
    const Result<SweepResults> swept = start(request, output);
    if (!swept.ok() && !request.is_dry) output.withdraw_earlier(swept.error(), inputs);
    if (!swept.ok()) return swept.error();

    if (request.is_dry) return console.print(DryRun{swept->notes, swept->jobs});
    final_json_ = output.json;
    EW_TRY(console.write(console.is_json() ? output.json : output.text));
    if (output.unwritten) return *output.unwritten;
    return outcome_of(*swept, request);
  }

  Result<SweepResults> start(SweepRequest& request, SweepOutput& output) const {
    if (!flags_.cluster.empty()) {
      EW_TRY(join_cluster(flags_.cluster, request));
      request.cluster_arguments = arguments_for_nodes();
    }
    return run_sweep(request, std::bind_front(&SweepOutput::save, &output));
  }

  // A collector's address may hold a secret, and nodes have no use for it.
  std::vector<std::string> arguments_for_nodes() const {
    std::vector<std::string> words = {"sweep"};
    if (!subject_.empty()) words.push_back(subject_.starts_with('-') ? "./" + subject_ : subject_);
    for (const project::Setting& setting : typed) {
      if (setting.flag == "post") continue;
      for (const std::string& value : setting.values)
        words.push_back(fmt::format("--{}={}", setting.flag, value));
    }
    return words;
  }

  std::string subject_;
  SweepFlags flags_;
  std::string final_json_;
};

}  // namespace

std::unique_ptr<Command> sweep_command() { return std::make_unique<SweepCommand>(); }

}  // namespace edgewise::cli
