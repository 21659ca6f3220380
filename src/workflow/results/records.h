// The results of single steps. A cache key holds the program's build, so cached records need no version.
#pragma once

#include "compiler/quant/coverage.h"
#include "evaluation/tasks/test_set.h"
#include "evaluation/timing/speed.h"
#include "evaluation/validation/validate.h"
#include "workflow/results/budget.h"

namespace edgewise {

void fields(RecordVisitor& visit, Coverage& coverage);
// What a vendor's compiler did, if any.
void compiler_fields(RecordVisitor& visit, ArtifactInfo& artifact);
void failure_fields(RecordVisitor& visit, std::optional<Error>& failure);

struct CalibrationSummary {
  Path source;
  std::optional<Preprocess> preprocess;
  int64_t samples = 0;
  std::vector<SkippedSample> skipped;
  // Scored samples that have the pixels of a calibration sample. Unknown where nothing is scored.
  std::optional<int64_t> overlap;

  void fields(RecordVisitor& visit) {
    visit("data", source);
    visit("samples", samples);
    skipped_fields(visit, skipped);
    visit("overlap", overlap, kOmitIfEmpty);
  }
};

// A layer whose precision `auto` may change.
struct RankedLayer {
  size_t index = 0;  // among the quantizer's layers
  std::string name;
  double noise = 0;      // the error power that quantizing only this layer adds, over the outputs' power
  double cost = 0;       // the time that keeping it in float adds, over that of the whole model in 8 bits
  double mac_share = 0;  // among the layers that could be quantized
  bool is_raised = false;
  std::optional<int64_t> bits;  // see BitWidth; results of version 0.1.0 lack it

  void fields(RecordVisitor& visit) {
    visit("name", name);
    visit.derived("sqnr_db", -10 * std::log10(std::max(noise, 1e-30)));
    visit("cost", cost);
    visit("macs", mac_share);
    visit("bits", bits);
    visit("raised", is_raised);
    visit.cached(index, noise);
  }
};

// What the mixed-precision search of `auto` did.
struct Search {
  std::vector<RankedLayer> layers;
  MetricDefinition metric;
  double max_drop = 0;                 // see AccuracyBudget
  int64_t searched = 0, held_out = 0;  // samples
  int confirmations = 0;               // how many candidates were scored on the held-out samples
  AccuracyCheck verdict;               // on the held-out samples
  int64_t calibrated = 0;              // samples
  bool within_size = true;

  bool is_within_budgets() const { return verdict.within_budget && within_size; }

  void fields(RecordVisitor& visit) {
    visit("figure", metric.key);
    visit("max_drop", max_drop);
    visit("searched", searched);
    visit("held_out", held_out);
    visit("calibrated", calibrated);
    visit("confirmations", confirmations);
    visit.flatten(verdict);
    visit("within_size", within_size);
    visit("layers", layers);
    visit.cached(metric);
  }
};

struct CachedFile {
  Hash key;
  int64_t bytes = 0;
  std::string sha256;
};

struct Quantized {
  CachedFile model;
  std::optional<CachedFile> weights;  // ONNX external data
  std::optional<Hash> equalized;      // a float model: see Variant
  std::vector<std::string> notes;
  std::optional<Coverage> coverage;
  std::optional<Search> search;

  int64_t bytes() const { return model.bytes + (weights ? weights->bytes : 0); }

  void fields(RecordVisitor& visit) {
    visit.shown_as("size_bytes", model.bytes, bytes());
    visit("sha256", model.sha256, kNullIfEmpty);
    visit("quantized", coverage);
    visit("search", search, kOmitIfEmpty);
    visit.cached(model.key, weights, equalized, notes);
  }
};

struct Compiled {
  CachedFile artifact;
  ArtifactInfo info;
  std::vector<std::pair<std::string, CachedFile>> sidecars;  // see Artifact

  void fields(RecordVisitor& visit) {
    visit.cached(artifact.key, info, sidecars);
    visit("artifact_bytes", artifact.bytes);
    visit("artifact_sha256", artifact.sha256, kNullIfEmpty);
    visit("emulated_format", info.emulated_format, kNullIfEmpty);
    compiler_fields(visit, info);
  }
};

// The error that has accumulated by the end of a layer.
struct LayerError {
  std::string name, op;
  double sqnr_db = 0;
  bool is_jump = false;  // see LayerTrace::first_jump

  void fields(RecordVisitor& visit) {
    visit("name", name);
    visit("op", op);
    visit("sqnr_db", sqnr_db);
    visit("first_jump", is_jump);
  }
};

// The models and devices that --only keeps out of a sweep, by name.
struct FilteredOut {
  std::vector<std::string> models, devices;

  void fields(RecordVisitor& visit) {
    visit("models", models);
    visit("devices", devices);
  }
};

// Only for hashing, into a model's `data_hash`. `compare` matches it between versions, so its bytes must not
// change.
void serialize(Serializer& visit, GroundTruth& ground_truth);

}  // namespace edgewise
