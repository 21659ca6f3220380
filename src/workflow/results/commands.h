// The results of each command other than `sweep`. as_json() writes their fields, and report/text.h words
// them.
#pragma once

#include <variant>

#include "compiler/quant/recipes.h"
#include "host/cache_folder.h"
#include "workflow/package/package.h"
#include "workflow/results/json.h"
#include "workflow/results/results.h"

namespace edgewise {

// What was run, and where.
struct RunInfo {
  Path model;
  TargetInfo target;
  ArtifactInfo artifact;
  std::vector<LinkStats> links;

  // Call it after the run, since it records what was sent.
  static RunInfo of(const Path& model, const Target& target, const ArtifactInfo& artifact);

  void fields(RecordVisitor& visit) {
    visit("model", model);
    visit.flatten(target);
    visit("notes", artifact.notes);
    compiler_fields(visit, artifact);
    visit("links", links);
  }
};

struct Scores {
  // The model that --against names, on this machine.
  struct Baseline {
    Path model;
    Evaluation evaluation;
  };

  EvaluationProtocol protocol;
  Evaluation evaluation;
  ScoreCheck score_check;
  std::optional<Baseline> against;
  bool shows_classes = false;  // in text. JSON always has them

  Named<Change> changes() const {
    return against ? changes_between(against->evaluation, evaluation) : Named<Change>();
  }

  void fields(RecordVisitor& visit);
};

struct EvalResults {
  RunInfo run;
  Scores scores;
  Path saved_predictions;

  void fields(RecordVisitor& visit) {
    visit.flatten(run);
    visit.flatten(scores);
    visit("detections", saved_predictions, kOmitIfEmpty);
  }
};

// Of `eval --detections`.
struct PredictionsFileResults {
  Path predictions_file;
  Scores scores;

  void fields(RecordVisitor& visit) {
    visit("detections", predictions_file);
    visit.flatten(scores);
  }
};

struct ValidationResults {
  // It has one of `files`, `data` and `random_inputs`.
  struct Inputs {
    int64_t samples = 1;
    std::vector<Path> files;
    Path data;
    std::optional<Preprocess> preprocess;
    std::vector<SkippedSample> skipped;
    std::optional<RandomInputs> random_inputs;

    void fields(RecordVisitor& visit);
  };

  RunInfo run;
  Reference reference;
  Inputs inputs;
  Precision precision = Precision::kFloat32;
  Thresholds thresholds;
  Validation validation;
  std::optional<LayerTrace> trace;

  void fields(RecordVisitor& visit) {
    visit.flatten(run);
    visit.derived("passed", validation.passed());
    visit.object("reference", [&] {
      visit("kind", reference.kind);
      visit("description", reference.description);
    });
    visit("inputs", inputs);
    visit("precision", precision);
    visit("thresholds", thresholds);
    visit("outputs", validation.outputs);
    visit.flatten(trace, "layers");
  }
};

struct BenchResults {
  RunInfo run;
  Speed speed;

  void fields(RecordVisitor& visit) {
    visit.flatten(run);
    visit("emulated_format", run.artifact.emulated_format, kNullIfEmpty);
    if (!run.artifact.emulated_format.empty()) visit.derived("emulated", true);
    visit.flatten(speed);
  }
};

struct FailedRun {
  RunInfo run;
  Error error;
};

// The results of several models or devices.
template <class Results>
struct ResultList {
  std::vector<std::variant<Results, FailedRun>> results;
  bool is_concurrent = false;  // the models of each device ran at once
};

void fields(RecordVisitor& visit, ResultList<EvalResults>& list);
void fields(RecordVisitor& visit, ResultList<BenchResults>& list);

// By device, where its models ran at once: the sum of their runs per second.
std::map<std::string, double> combined_throughput(const ResultList<BenchResults>& list);
// By device, where several models ran in turn: the fastest model, and those that tie with it.
std::map<std::string, Strings> fastest_models(const ResultList<BenchResults>& list);

struct DeviceList {
  struct Entry {
    std::string name;
    std::optional<Error> failure;
    runner::Machine machine;
    bool is_emulated = false;
    std::string folder;
    std::vector<std::string_view> backends;
    std::optional<runner::Removed> removed;
    std::map<std::string, std::vector<Description>> accelerators;  // by back end
    std::vector<Path> fetched;

    static Entry of(const Device& device);

    void fields(RecordVisitor& visit);
  };

  std::vector<Entry> entries;

  void fields(RecordVisitor& visit) { visit("devices", entries); }
};

// What `edgewise doctor` looks for. Each check is the very call that real work would make.
struct Readiness {
  struct Check {
    std::string device;  // empty for the installation
    std::string name;
    Result<std::string> found;
  };
  std::vector<Check> checks;

  bool lacks_required = false;  // a device or a back end that was asked for

  void fields(RecordVisitor& visit);
};

struct RunResults {
  struct Output {
    Port port;
    Path file;
  };

  RunInfo run;
  std::vector<Output> outputs;

  void fields(RecordVisitor& visit) {
    visit.flatten(run);
    visit.objects("outputs", outputs, [&](Output& output) {
      visit.flatten(output.port);
      visit("file", output.file);
    });
  }
};

struct CompileResults {
  Path model, output;
  std::string backend, tool;
  Artifact artifact;

  void fields(RecordVisitor& visit);
};

struct PackageResults {
  Path output;
  package::Request request;
  int64_t bytes = 0;
  std::string manifest;  // JSON

  void fields(RecordVisitor& visit);
};

struct QuantizeResults {
  Path model, output;  // there is no output where the command only calibrated
  std::string recipe;
  std::string_view quant_target;
  Path saved_calibration;
  int64_t bytes = 0;
  std::optional<CalibrationSummary> calibration;
  std::optional<Coverage> coverage;
  std::optional<Validation> validation;
  std::optional<Search> search;
  Strings notes;

  std::optional<double> sqnr_db() const;  // of the worst output, where it was validated on real samples
  Strings warnings() const;

  void fields(RecordVisitor& visit) {
    visit("model", model);
    visit("recipe", recipe, kNullIfEmpty);
    visit("target", quant_target);
    visit("output", output, kNullIfEmpty);
    visit("size_bytes", bytes);
    visit("quantized", coverage);
    visit.derived("sqnr_db", sqnr_db());
    visit("validation", validation);
    visit("notes", notes);
    visit.derived("warnings", warnings());
    visit.derived("preprocess", calibration ? calibration->preprocess : std::nullopt);
    visit("calibration", calibration);
    visit("saved_calibration", saved_calibration, kNullIfEmpty);
    visit("search", search, kOmitIfEmpty);
  }
};

// What a sweep would do.
struct DryRun {
  Strings notes;
  std::vector<StepSummary> steps;

  void fields(RecordVisitor& visit) {
    visit("notes", notes);
    visit("jobs", steps);
  }
};

struct WrittenFiles {
  std::vector<Path> files;

  void fields(RecordVisitor& visit) { visit("files", files); }
};

struct RecipeList {
  std::span<const Recipe> recipes;

  void fields(RecordVisitor& visit);
};

struct Version {
  std::string_view number = EDGEWISE_VERSION;

  void fields(RecordVisitor& visit) { visit("version", number); }
};

void fields(RecordVisitor& visit, CacheContents& cache);

}  // namespace edgewise
