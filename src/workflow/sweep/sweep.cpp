#include "workflow/sweep/sweep.h"

#include "host/cache_folder.h"
#include "host/output_file.h"
#include "host/url.h"
#include "targets/devices/host_load.h"
#include "workflow/results/verdict.h"
#include "workflow/sweep/model_sweep.h"

namespace edgewise {
namespace {

class Sweep {
 public:
  Sweep(const SweepRequest& request, SweepOutput& output, const Observer& observer, int64_t cache_limit,
        const Cluster* cluster)
      : request_(request),
        output_(output),
        steps_(step_policy(request), cache_limit, observer),
        context_{request, steps_, cluster, std::bind_front(&Sweep::update, this),
                 std::bind_front(&Sweep::reserve, this)} {}

  Result<SweepResults> run() {
    EW_TRY(set_up());
    EW_TRY(protect_inputs());
    EW_TRY(read_samples());
    EW_TRY(lock_output_folder());
    Result<void> done = run_models();
    if (!is_dry_run()) {
      if (done.ok()) remove_stale_files();
      if (const Result<void> committed = folder_->commit(); done.ok()) done = committed;
      steps_.cache().trim();
    }
    EW_TRY(std::move(done));
    return std::move(results_);
  }

 private:
  bool is_dry_run() const { return steps_.policy().is_dry_run; }

  // What is quick to check comes first, so that a mistake shows before a login or a download.
  Result<void> set_up() {
    for (const ModelRequest& model : request_.models) {
      results_.models.push_back({.name = model.source.name,
                                 .model = public_name(model.source.file.path),
                                 .budget = model.config.budget});
      EW_TRY(models_.emplace_back(context_, model, results_.models.back()).choose_recipes());
    }
    std::vector<ModelSweep*> to_fetch;
    for (ModelSweep& model : models_) {
      if (!model.needs_fetching()) {
        EW_TRY(model.open());
      } else if (!is_dry_run()) {
        to_fetch.push_back(&model);
      }
    }

    const std::vector<DeviceGroup> devices = EW_TRY(open_sweep_devices(request_, steps_));
    DeviceGroup host = EW_TRY(DeviceGroup::host());
    for (const DeviceGroup& device : devices) {
      std::ranges::copy(device.devices, std::back_inserter(devices_));
      if (!device.info.is_remote && !device.info.is_emulated) host.info.name = "local: reference";
    }
    for (ModelSweep& model : models_) EW_TRY(model.choose_targets(devices, host));
    for (ModelSweep* model : to_fetch) EW_TRY(model->open());
    for (ModelSweep& model : models_) EW_TRY(model.add_steps());
    return {};
  }

  Result<void> read_samples() {
    const HostBusyLock busy(steps_.observer().notice, !is_dry_run());
    for (ModelSweep& model : models_) EW_TRY(model.read_samples());
    return {};
  }

  Result<void> run_models() {
    EW_TRY(update([] {}));
    for (ModelSweep& model : models_) EW_TRY(model.run());
    refresh();
    return is_dry_run() ? Result<void>() : output_.save(results_, true);
  }

  void refresh() {
    for (ModelSweep& model : models_) model.update_rows();
    results_.record_progress(steps_.summaries(), devices_);
  }

  // A large results.json is slow to write, and the cache already has every step's result, so saving may take
  // at most a tenth of the time.
  Result<void> update(const std::function<void()>& change) {
    constexpr double kNegligibleSeconds = 0.02;
    const std::lock_guard lock(mutex_);
    change();
    if (is_dry_run() || (save_seconds_ > kNegligibleSeconds && since_save_.seconds() < 9 * save_seconds_))
      return {};
    const Stopwatch saving;
    refresh();
    EW_TRY(output_.save(results_, false));
    save_seconds_ = saving.seconds();
    since_save_ = {};
    return {};
  }

  std::vector<Path> logs_and_reports() const {
    std::vector<Path> files = steps_.log_files();
    files.insert(files.end(), output_.reports().begin(), output_.reports().end());
    return files;
  }

  std::vector<Path> outputs() const {
    std::vector<Path> files = logs_and_reports();
    for (const ModelSweep& model : models_)
      std::ranges::copy(model.possible_outputs(), std::back_inserter(files));
    return files;
  }

  Result<void> protect(const Path& output) const {
    const Path* input = inputs_.find(output);
    return input ? refuse_overwrite(output, {input, 1}) : Result<void>();
  }

  Result<void> protect_inputs() {
    inputs_.add(std::array{request_.project, request_.config.sweep.mace_devices});
    for (const ModelSweep& model : models_) inputs_.add(model.files_read());
    for (const Path& output : outputs()) EW_TRY(protect(output));
    for (const Path& output : results_files_) EW_TRY(protect(output));
    return {};
  }

  Result<void> lock_output_folder() {
    if (!is_dry_run()) folder_lock_ = wait_for_folder(request_.folder, steps_.observer().notice);
    folder_.emplace(request_.folder,
                    [this](const Path& file) { return is_step_log(file) || output_.is_own_file(file); });
    if (!folder_->has_manifest()) folder_->register_existing(output_.earlier_variants());
    EW_TRY(folder_->check(results_files_));
    if (is_dry_run()) return folder_->check(outputs());
    EW_TRY(folder_->reserve(outputs()));
    steps_.start_writing_logs();
    return {};
  }

  Result<void> reserve(const Path& file) {
    EW_TRY(protect(file));
    return folder_->reserve({&file, 1});
  }

  // A sweep with --only leaves alone the files that it did not select.
  void remove_stale_files() const {
    FileSet current;
    current.add(logs_and_reports());
    for (const ModelSweep& model : models_) current.add(model.files_made(*folder_));
    for (const Path& file : folder_->files()) {
      const bool is_stale = !current.find(file) && !inputs_.find(file) &&
                            (!request_.is_filtered() || folder_->is_reserved(file));
      if (std::error_code ignored; is_stale) std::filesystem::remove(file, ignored);
    }
  }

  const SweepRequest& request_;
  SweepOutput& output_;
  StepList steps_;
  SweepContext context_;
  SweepResults results_{request_.project, output_.results_file(), time_in_utc(),
                        request_.notes,   request_.is_filtered(), request_.filtered_out};
  std::deque<ModelSweep> models_;
  std::vector<std::shared_ptr<Device>> devices_;

  // Results files are recognized by their contents alone, since even an edited one is kept as the previous
  // results.
  const std::array<Path, 2> results_files_{output_.results_file(), output_.previous_file()};
  FileSet inputs_;
  Descriptor folder_lock_;
  std::optional<OutputFolder> folder_;

  std::mutex mutex_;  // for the results, which each device's thread saves as it goes
  Stopwatch since_save_;
  double save_seconds_ = 0;
};

// A failed variant fails the sweep, unless a vendor's back end does not support it and the device has other
// results.
Result<void> check_failures(std::span<const VariantResult> rows, const std::string& of_model) {
  const bool has_results = std::ranges::any_of(rows, [](const VariantResult& row) { return !row.failure; });
  for (const bool is_baseline : {true, false}) {
    for (const VariantResult& row : rows) {
      if (!row.failure || row.is_baseline() != is_baseline) continue;
      const bool is_on_reference = row.backend == reference_backend().name;
      if (has_results && !is_on_reference && row.failure->kind() == ErrorKind::kUnsupported) continue;
      return row.failure->within("the {}{}, {}{}, failed", is_baseline ? "baseline" : "variant", of_model,
                                 row.recipe, is_on_reference ? "" : " on " + row.backend);
    }
  }
  return {};
}

SweepOutcome outcome_of(SweepResults results, const SweepRequest& request, const SweepOutput& output) {
  SweepOutcome outcome{std::move(results), output.report_error()};
  for (const DeviceResults& device : outcome.results.by_device()) {
    const Result<void> checked =
        check_failures(device.rows, request.models.size() > 1 ? " of " + device.model.name : "");
    if (!checked.ok() && !outcome.failure) outcome.failure = checked.error();
    // Steps that --only leaves out cannot miss a budget.
    const auto is_undecided = [&](const VariantResult& row) {
      return !request.step_kinds.empty() && !row.failure && !row.budgets.within;
    };
    outcome.meets_budgets &= device.model.is_baseline_plausible() &&
                             (device.recommended || std::ranges::any_of(device.rows, is_undecided));
  }
  return outcome;
}

Result<SweepResults> start_sweep(const SweepRequest& request, SweepOutput& output, const ReportWriter& writer,
                                 const Observer& observer) {
  const Config& config = request.config;
  for (const std::string& report : config.sweep.reports) {
    EW_TRY(config.locate(writer.check_format(report).about("report")));
    EW_TRY(config.locate(
        check_output(report, std::array{request.project, config.sweep.mace_devices}).about("report")));
  }
  std::optional<Cluster> cluster;
  if (!config.sweep.cluster.empty()) cluster = EW_TRY(Cluster::join(request));
  return Sweep(request, output, observer, EW_TRY(cache_limit()),
               cluster && !config.sweep.is_dry_run ? &*cluster : nullptr)
      .run();
}

}  // namespace

Result<SweepOutcome> run_sweep(const SweepRequest& request, const ReportWriter& reports,
                               const Observer& observer) {
  SweepOutput output(request.folder, request.config.sweep.reports, reports);
  if (request.config.sweep.is_dry_run)
    return SweepOutcome{EW_TRY(start_sweep(request, output, reports, observer))};

  // The preprocessing may be read from the earlier results.
  std::vector<Path> inputs;
  for (const ModelRequest& model : request.models)
    inputs.emplace_back(model.config.scoring.preprocess.preset);
  output.invalidate_previous(invalid("the sweep was stopped as it started"), inputs);
  Result<SweepResults> results = start_sweep(request, output, reports, observer);
  if (results.ok()) return outcome_of(results.take(), request, output);
  output.invalidate_previous(results.error(), inputs);
  return results.error();
}

void record_usage_error(const std::string& model_or_project, const Settings& flags, const Error& error,
                        const ReportWriter& reports) {
  const auto values_of = [&](std::string_view name) {
    const Setting* setting = find_setting(flags, name);
    return setting ? setting->values : std::vector<std::string>();
  };
  const std::optional<Path> folder = output_folder_of(model_or_project, flags);
  bool is_dry_run = false;
  OptionTable table;
  table.toggle("dry-run", "", is_dry_run);
  if (!folder || !table.apply(flags).ok() || is_dry_run) return;
  const std::vector<std::string> presets = values_of("preprocess");
  SweepOutput(*folder, values_of("report"), reports)
      .invalidate_previous(error, std::vector<Path>(presets.begin(), presets.end()));
}

}  // namespace edgewise
