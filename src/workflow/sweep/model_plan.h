// One model's part of a sweep: its recipes, where they run, and the jobs that join the two. Rows and jobs are
// made from the same two lists, so no variant can go missing.
#pragma once

#include "workflow/results/results.h"
#include "workflow/sweep/boards.h"
#include "workflow/sweep/output_folder.h"
#include "workflow/sweep/samples.h"

namespace edgewise {

// What all the models of a sweep share.
struct SweepContext {
  const SweepRequest& request;
  StepCache& cache;
  JobList& jobs;
  // Makes a change to the results, under their lock, and saves them.
  std::function<Result<void>(const std::function<void()>& change)> update;
  // Must come before a file that was not planned is written to the output folder.
  std::function<Result<void>(const Path& file)> claim = [](const Path&) { return Result<void>(); };
};

// A job's pointer is null where it has nothing to do, or where there will be no plan to look up its result
// by.
struct ModelPlan {
  // A variant for a back end, on any device or on the place's alone.
  struct Build {
    const Place* place = nullptr;
    Job* compile = nullptr;
    Path path;
    std::optional<Compiled> compiled;
    std::optional<Artifact> artifact;  // never in a dry run
  };
  // A recipe in one layout.
  struct Making {
    const Recipe* recipe = nullptr;
    const QuantTarget* layout = nullptr;  // null where it suits all
    Job *quantize = nullptr, *trace = nullptr;
    Path path;
    std::optional<Quantized> quantized;
    std::optional<FileBytes> equalized;
    std::vector<LayerError> layer_errors;
    std::deque<Build> builds;
  };
  // A making at a place.
  struct Trial {
    size_t making;
    const Place* place;
    VariantResult* row;  // null for a score on this machine that only serves as a reference
    Build* build;
    Job *send = nullptr, *validate = nullptr, *evaluate = nullptr, *benchmark = nullptr;
  };

  // Refuses a recipe that does not exist or does not suit the target.
  Result<void> choose_recipes();
  // Reads the model and opens its data. Only a model that is not at hand makes it slow.
  Result<void> open();
  // Refuses what a device cannot do.
  Result<void> choose_places(const std::deque<Board>& boards, const Board& host_board);
  // It makes the rows too.
  Result<void> add_jobs();
  // All that its jobs may write, and those that are up to date once they are done.
  std::vector<Path> files_planned() const;
  std::vector<Path> files_made(const OutputFolder& folder) const;
  // Hashes them, and refuses calibration samples that cannot be read.
  Result<void> read_samples();
  // Brings the rows up to date with the jobs.
  void refresh_rows();

  // With the model's name, where there are several.
  Progress progress_of(std::vector<const Job*> jobs, std::string_view subject) const;

  const SweepContext& sweep;
  const ModelRequest& request;
  ModelResults& results;
  Job *convert = nullptr, *calibrate = nullptr;
  std::optional<ImportedModel> source;
  std::optional<SweepSamples> samples;
  std::vector<const Recipe*> chosen_recipes;  // the baseline first
  std::deque<Making> makings;                 // here too
  std::deque<Place> places;
  size_t places_with_rows = 0;  // all, or all but the host
  const Place* host = nullptr;  // among them: this machine's CPU at its best
  std::vector<Trial> trials;
  std::vector<std::optional<Evaluation>> on_host;  // for each making

 private:
  Result<size_t> making_for(const Recipe& recipe, const Place& place);
  void drop_needless_recipes();
  bool has_metric() const;
  std::string label_of(const Making& making) const;
  void add_making_jobs(Making& making);
  Build& build_for(Making& making, const Place& place);
  void add_trial(const Trial& wanted);
};

}  // namespace edgewise
