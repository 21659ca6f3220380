// results.json, read back. Every report is made from this, so it can be made again later, and elsewhere.
#pragma once

#include <map>

#include "evaluation/metrics/metric.h"
#include "evaluation/timing/speed.h"
#include "report/layout.h"
#include "workflow/results/results.h"

namespace edgewise::saved {

struct Class {
  std::string name;
  int64_t support = 0;
  double score = NAN;  // recall or AP
};

// The steps of one name, together.
struct Layer {
  std::string name, op;
  std::optional<double> ms, sqnr_db;
  bool is_jump = false;
};

struct Box {
  std::string fate, name;
  double score = 0;
  std::array<double, 4> place{};  // x, y, width and height
};

struct Sample {
  int64_t index = 0;
  std::string name, effect, label, before, after;
  std::vector<Box> boxes;
};

struct Row {
  std::string recipe, device, backend, status, reason;
  std::string setup, cpu, isa;
  int64_t threads = 0;
  bool is_like_host = false, is_recommended = false;
  std::string tool;
  Sentences backend_flags;
  bool is_emulated = false, is_unsupported = false;
  std::optional<double> build_seconds;
  std::optional<int64_t> artifact_bytes;
  std::string model, artifact, sha256, artifact_sha256, emulated_format;
  std::optional<int64_t> size_bytes, memory_bytes, samples;
  std::vector<std::string> other_files;
  Sentences remarks;

  std::optional<bool> within_budget;
  std::vector<std::string> budgets_missed;
  bool is_unconfirmed = false;
  std::vector<std::string> budgets_unconfirmed;
  std::optional<int64_t> samples_needed;
  std::optional<Estimate> tie;  // its speedup over the recommended one, where the two tie
  std::optional<double> max_latency_ms;
  std::optional<int64_t> max_memory_bytes, max_size_bytes;

  std::vector<std::pair<std::string, double>> metrics;
  Metric figure;  // the headline one
  std::string scores_hash;
  std::optional<Estimate> score, change, from_quantization, from_device;
  std::optional<double> sqnr_db;  // of the worst output
  bool is_validated_on_noise = false;
  std::map<int64_t, Class> classes;
  std::optional<int64_t> changed_samples;
  std::vector<Sample> shown_samples;

  std::optional<Latency> latency;
  std::optional<double> load_ms;
  std::vector<double> round_medians;
  std::optional<Estimate> speedup;
  std::vector<Layer> layers;

  bool is_baseline() const { return recipe == "fp32" || recipe == kOriginalRecipe; }
  // Of the median. Empty where the rounds are too few to give one.
  std::optional<Estimate> latency_interval() const;
  std::optional<double> metric(std::string_view key) const;
};

// One model on one device.
struct Group {
  std::string device;
  std::vector<Row> rows;  // at least one

  const Row* recommended() const;
  // The recipe, with the back end where there are several.
  std::string label_of(const Row& row) const;
};

struct Thumbnail {
  int64_t width = 1, height = 1;
  std::string jpeg;  // in base64, and nothing else
};

struct Model {
  std::string name, file, sha256, data, data_hash, figure;
  std::string preprocess, decoder;  // their keys and values, on one line
  std::string preprocess_json, decoder_json;
  double max_drop_points = 0;
  bool has_remedy = false, falls_short = false, is_at_chance = false, has_metric = true;
  Sentences remarks, findings;
  std::vector<Group> groups;  // at least one
  std::map<int64_t, Thumbnail> thumbnails;
};

struct Sweep {
  std::string version, project, file, started;
  bool is_complete = false, is_filtered = false;
  Sentences notes, link_remarks;
  LeftOut left_out;
  std::vector<Model> models;            // at least one
  std::map<std::string, int64_t> jobs;  // how many have each status

  // It trusts nothing. Errors name the place in the document.
  static Result<Sweep> parse(std::string_view json);
};

// Whether this is what a sweep leaves in place of its results when it stops before it has any.
bool is_error_record(std::string_view json);

// The text of a results file, as UTF-8.
Result<std::string> read_results_text(const Path& file);

}  // namespace edgewise::saved
