#include "workflow/sweep/sweep.h"

#include "host/cache_folder.h"
#include "host/url.h"
#include "targets/devices/host_load.h"
#include "workflow/sweep/model_sweep.h"

namespace edgewise {
namespace {

class Sweep {
 public:
  Sweep(const SweepRequest& request, const SweepFiles& output, const Observer& observer, int64_t cache_limit,
        const Cluster* cluster)
      : request_(request),
        output_(output),
        steps_(step_policy(request), cache_limit, observer),
        context_{request, steps_, cluster, std::bind_front(&Sweep::update, this),
                 std::bind_front(&Sweep::claim, this)} {}

  Result<SweepResults> run() {
    EW_TRY(plan());
    EW_TRY(protect_inputs());
    EW_TRY(read_samples());
    EW_TRY(take_folder());
    Result<void> done = run_models();
    if (!is_dry()) {
      if (done.ok()) remove_stale_files();
      if (const Result<void> settled = folder_->settle(); done.ok()) done = settled;
      steps_.cache().trim();
    }
    EW_TRY(std::move(done));
    return std::move(results_);
  }

 private:
  bool is_dry() const { return steps_.policy().is_dry; }

  // What is quick to check comes first, so that a mistake shows before a login or a download.
  Result<void> plan() {
    for (const ModelRequest& model : request_.models) {
      const Budget& budget = model.config.budget;
      results_.models.push_back({.name = model.source.name,
                                 .model = public_name(model.source.file.path),
                                 .budget = budget,
                                 .max_drop_points = budget.max_drop_points});
      EW_TRY(models_.emplace_back(context_, model, results_.models.back()).choose_recipes());
    }
    std::vector<ModelSweep*> to_fetch;
    for (ModelSweep& model : models_) {
      if (!model.needs_fetching()) {
        EW_TRY(model.open());
      } else if (!is_dry()) {
        to_fetch.push_back(&model);
      }
    }

    const std::vector<SweepDevice> devices = EW_TRY(open_sweep_devices(request_, steps_));
    SweepDevice host = EW_TRY(SweepDevice::host());
    for (const SweepDevice& device : devices) {
      std::ranges::copy(device.replicas, std::back_inserter(results_.devices));
      if (!device.info.is_remote && !device.info.is_emulated) host.info.name = "local: reference";
    }
    for (ModelSweep& model : models_) EW_TRY(model.choose_targets(devices, host));
    for (ModelSweep* model : to_fetch) EW_TRY(model->open());
    for (ModelSweep& model : models_) EW_TRY(model.add_steps());
    return {};
  }

  Result<void> read_samples() {
    const HostLoad load(steps_.observer().notice, !is_dry());
    for (ModelSweep& model : models_) EW_TRY(model.read_samples());
    return {};
  }

  Result<void> run_models() {
    EW_TRY(update([] {}));
    for (ModelSweep& model : models_) EW_TRY(model.run());
    refresh();
    return is_dry() ? Result<void>() : output_.save(results_, true);
  }

  void refresh() {
    for (ModelSweep& model : models_) model.update_rows();
    results_.jobs = steps_.jobs();
  }

  // Large results take a while to write, and the cache has each of them already, so saving is held to a tenth
  // of the time.
  Result<void> update(const std::function<void()>& change) {
    constexpr double kNegligibleSeconds = 0.02;
    const std::lock_guard lock(mutex_);
    change();
    if (is_dry() || (save_seconds_ > kNegligibleSeconds && since_save_.seconds() < 9 * save_seconds_))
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
    files.insert(files.end(), output_.reports.begin(), output_.reports.end());
    return files;
  }

  std::vector<Path> outputs() const {
    std::vector<Path> files = logs_and_reports();
    for (const ModelSweep& model : models_)
      std::ranges::copy(model.files_planned(), std::back_inserter(files));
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

  Result<void> take_folder() {
    if (!is_dry()) folder_lock_ = wait_for_folder(request_.folder, steps_.observer().notice);
    folder_.emplace(request_.folder,
                    [this](const Path& file) { return is_job_log(file) || output_.is_report(file); });
    if (!folder_->has_list()) folder_->adopt(output_.earlier_variants());
    EW_TRY(folder_->check(results_files_));
    if (is_dry()) return folder_->check(outputs());
    EW_TRY(folder_->claim(outputs()));
    steps_.start_writing_logs();
    return {};
  }

  Result<void> claim(const Path& file) {
    EW_TRY(protect(file));
    return folder_->claim({&file, 1});
  }

  // A part of a sweep leaves the files of the other parts alone.
  void remove_stale_files() const {
    FileSet current;
    current.add(logs_and_reports());
    for (const ModelSweep& model : models_) current.add(model.files_made(*folder_));
    for (const Path& file : folder_->files()) {
      const bool is_stale = !current.find(file) && !inputs_.find(file) &&
                            (!request_.is_filtered() || folder_->is_claimed(file));
      if (std::error_code ignored; is_stale) std::filesystem::remove(file, ignored);
    }
  }

  const SweepRequest& request_;
  const SweepFiles& output_;
  StepList steps_;
  SweepContext context_;
  SweepResults results_{request_.project, request_.folder / kResultsName, time_in_utc(),
                        request_.notes,   request_.is_filtered(),         request_.left_out};
  std::deque<ModelSweep> models_;

  // These are recognized by their contents alone, since even an edited one is kept as the previous results.
  const std::array<Path, 2> results_files_{request_.folder / kResultsName,
                                           request_.folder / kPreviousResultsName};
  FileSet inputs_;
  Descriptor folder_lock_;
  std::optional<OutputFolder> folder_;

  std::mutex mutex_;  // for the results, which each device's thread saves as it goes
  Stopwatch since_save_;
  double save_seconds_ = 0;
};

}  // namespace

Result<SweepResults> run_sweep(const SweepRequest& request, const SweepFiles& output,
                               const Observer& observer) {
  std::optional<Cluster> cluster;
  if (!request.config.sweep.cluster.empty()) cluster = EW_TRY(Cluster::join(request));
  const bool uses_cluster = cluster && !request.config.sweep.is_dry;
  return Sweep(request, output, observer, EW_TRY(cache_limit()), uses_cluster ? &*cluster : nullptr).run();
}

}  // namespace edgewise
