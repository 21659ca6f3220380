#include "workflow/sweep/sweep.h"

#include "targets/devices/address.h"
#include "targets/devices/host_load.h"
#include "workflow/sweep/output_folder.h"
#include "workflow/sweep/stages.h"

namespace edgewise {
namespace {

class Sweep {
 public:
  Sweep(const SweepRequest& request, const SaveResults& save) : request_(request), save_(save) {}

  Result<SweepResults> run() {
    EW_TRY(plan());
    EW_TRY(protect_inputs());
    EW_TRY(read_samples());
    EW_TRY(take_folder());
    const Result<void> done = do_jobs();
    if (request_.is_dry && done.ok()) return std::move(results_);
    if (request_.is_dry) return done.error();
    if (done.ok()) remove_stale_files();
    const Result<void> settled = folder_->settle();
    EW_TRY(Result(done));
    EW_TRY(Result(settled));
    cache_.trim();
    return std::move(results_);
  }

 private:
  Result<void> do_jobs() {
    EW_TRY(update([] {}));
    for (ModelPlan& model : models_) {
      if (!model.samples) continue;
      EW_TRY(make_variants(model));
      EW_TRY(check_variants(model));
      EW_TRY(time_variants(model));
      model.samples.reset();
      model.source.reset();
    }
    refresh();
    return request_.is_dry ? Result<void>() : save_(results_, true);
  }

  // What is quick to check comes first, so that a mistake shows before a login or a download.
  Result<void> plan() {
    for (const ModelRequest& wanted : request_.models) {
      ModelResults& results =
          results_.models.emplace_back(ModelResults{.name = wanted.source.name,
                                                    .model = public_name(wanted.source.file.place),
                                                    .budget = wanted.budget});
      ModelPlan& model = models_.emplace_back(
          ModelPlan{context_, wanted, results, &jobs_.add({Stage::kConvert, results.name}, {})});
      if (const Result<void> chosen = model.choose_recipes(); !chosen.ok())
        return wanted.locate(chosen.error());
    }
    std::vector<ModelPlan*> to_fetch;
    for (ModelPlan& model : models_) {
      if (model.request.source.is_at_hand()) {
        EW_TRY(open(model));
      } else if (!request_.is_dry) {
        to_fetch.push_back(&model);
      }
    }
    boards_ = EW_TRY(open_boards(request_, cache_, jobs_));
    for (const Board& board : boards_)
      devices_.insert(devices_.end(), board.devices.begin(), board.devices.end());
    const auto is_here = [](const Board& board) {
      return !board.is_remote && !board.is_emulated && !board.devices.empty();
    };
    const auto here = std::ranges::find_if(boards_, is_here);
    host_ = Board::of(EW_TRY(open_devices("local", {}, ignore_notice))[0]);
    host_.name = here == boards_.end() ? "local" : "local: reference";
    for (ModelPlan& model : models_) EW_TRY(model.choose_places(boards_, host_));
    for (ModelPlan* model : to_fetch) EW_TRY(open(*model));
    for (ModelPlan& model : models_) EW_TRY(model.add_jobs());
    return {};
  }

  // Among several, a model that is sound but cannot be had or run fails its own rows alone.
  Result<void> open(ModelPlan& model) {
    const HostLoad load(request_.notice, !request_.is_dry);
    const Result<void> opened = model.open();
    if (opened.ok()) return {};
    if (opened.error().kind() == ErrorKind::kInvalid || models_.size() == 1)
      return model.request.locate(opened.error());
    jobs_.fail(*model.convert, opened.error());
    return {};
  }

  // The reports and the logs.
  std::vector<Path> records() const {
    std::vector<Path> files = jobs_.log_files();
    files.insert(files.end(), request_.other_outputs.begin(), request_.other_outputs.end());

    return files;
  }

  std::vector<Path> outputs() const {
    std::vector<Path> files = records();
    for (const ModelPlan& model : models_)
      std::ranges::copy(model.files_planned(), std::back_inserter(files));
    return files;
  }

  Result<void> protect(const Path& output) const {
    const Path* input = inputs_.find(output);
    return input ? refuse_overwrite(output, {input, 1}) : Result<void>();
  }

  Result<void> protect_inputs() {
    inputs_.add(request_.other_inputs);
    for (const ModelPlan& model : models_) {
      if (!model.samples) continue;
      inputs_.add(model.source->files);
      inputs_.add(model.samples->files());
    }
    for (const Path& output : outputs()) EW_TRY(protect(output));
    for (const Path& output : results_files_) EW_TRY(protect(output));
    return {};
  }

  Result<void> take_folder() {
    if (!request_.is_dry) folder_lock_ = wait_for_folder(request_.folder, request_.notice);
    folder_.emplace(request_.folder,
                    [this](const Path& file) { return is_job_log(file) || request_.is_report(file); });
    if (!folder_->has_list()) folder_->adopt(request_.earlier_variants());
    EW_TRY(folder_->check(results_files_));
    if (request_.is_dry) return folder_->check(outputs());
    EW_TRY(folder_->claim(outputs()));
    jobs_.start_writing_logs();
    return {};
  }

  Result<void> claim(const Path& file) {
    EW_TRY(protect(file));
    return folder_->claim({&file, 1});
  }

  // A part of a sweep leaves the files of the other parts alone.
  void remove_stale_files() const {
    FileSet current;
    current.add(records());
    for (const ModelPlan& model : models_) current.add(model.files_made(*folder_));
    for (const Path& file : folder_->files()) {
      const bool is_stale =
          !current.find(file) && !inputs_.find(file) && (!request_.is_filtered || folder_->is_claimed(file));
      if (std::error_code ignored; is_stale) std::filesystem::remove(file, ignored);
    }
  }

  Result<void> read_samples() {
    const HostLoad load(request_.notice, !request_.is_dry);
    for (ModelPlan& model : models_) {
      if (const Result<void> read = model.samples ? model.read_samples() : Result<void>(); !read.ok())
        return model.request.locate(read.error());
    }
    return {};
  }

  void refresh() {
    for (ModelPlan& model : models_) model.refresh_rows();
    results_.record_progress(jobs_.snapshot(), devices_);
  }

  // Large results take a while to write, and the cache has each of them already, so saving is held to a tenth
  // of the time.
  Result<void> update(const std::function<void()>& change) {
    constexpr double kNegligibleSeconds = 0.02;
    const std::lock_guard lock(mutex_);
    change();
    if (request_.is_dry || (save_seconds_ > kNegligibleSeconds && since_save_.seconds() < 9 * save_seconds_))
      return {};
    const Stopwatch saving;
    refresh();
    EW_TRY(save_(results_, false));
    save_seconds_ = saving.seconds();
    since_save_ = {};
    return {};
  }

  const SweepRequest& request_;
  const SaveResults& save_;
  StepCache cache_{request_.cache_limit, request_.notice};
  JobList jobs_{request_, cache_};
  SweepContext context_{request_, cache_, jobs_,
                        [this](const std::function<void()>& change) { return update(change); },
                        [this](const Path& file) { return claim(file); }};
  std::deque<Board> boards_;
  std::vector<std::shared_ptr<Device>> devices_;
  Board host_;
  SweepResults results_{request_.project, request_.results_file(), time_in_utc(),
                        request_.notes,   request_.is_filtered,    request_.left_out};
  std::deque<ModelPlan> models_;
  // They are known by their contents alone, since even an edited one is kept as the previous.
  const std::array<Path, 2> results_files_{request_.results_file(), request_.previous_results_file()};
  FileSet inputs_;
  Descriptor folder_lock_;
  std::optional<OutputFolder> folder_;
  std::mutex mutex_;  // for the results, which each device's thread saves as it goes
  Stopwatch since_save_;
  double save_seconds_ = 0;
};

}  // namespace

Result<SweepResults> run_sweep(const SweepRequest& request, const SaveResults& save) {
  return Sweep(request, save).run();
}

}  // namespace edgewise
