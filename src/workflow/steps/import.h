// The import step: from a path or a URL to a model, and then to its graph.
#pragma once

#include "evaluation/inference/data_loader.h"
#include "targets/backends/backend.h"
#include "workflow/config/config.h"
#include "workflow/config/model_source.h"
#include "workflow/steps/step.h"

namespace edgewise {

// A model's file, downloaded and converted if need be, or a compiled plan.
struct OpenedModel {
  Path path;  // as the user knows it, which may be a URL
  // Exactly one of `model` and `plan` is set.
  std::optional<Model> model;
  std::optional<Artifact> plan;
  ModelOptions options;
  std::vector<Path> files;  // all that were read, which no output may replace
  Path original;            // the file that was named, before any conversion
  bool is_converted = false;

  static Result<OpenedModel> open(const ModelSource& source, const ModelConfig& config,
                                  const Progress& progress);

  Result<void> refuse_plan() const;
  // Fails if this is a plan and `config` has options, which only a model could obey.
  Result<void> refuse_options_for_plan(const ModelConfig& config) const;

  std::vector<std::string> input_names() const;
  // The back end's input, with the model's ports. It reaches no device.
  Result<Artifact> import_for(const Backend& backend) const;
  // The hash of each of the model's files.
  Result<std::vector<Hash>> file_hashes() const;
};

inline ModelSource source_at(const std::string& path_or_url) { return {.file = {path_or_url}}; }

// Whether opening the model needs no download and no conversion.
bool is_available(const ModelSource& source);

// A model's float graph, imported once for all of its variants.
struct ImportedModel : OpenedModel {
  Graph graph;
  std::vector<Tensor> sample;  // inputs to validate on, if the source gives them
  Hash key;                    // of the files, and of how they were read
  bool has_dynamic_batch = false;

  static Result<ImportedModel> open(const ModelSource& source, const ModelConfig& config,
                                    const Progress& progress);

  // Sets `has_dynamic_batch`. That takes a second import, so it is a step with a cached result.
  void detect_dynamic_batch(Step& step);

  ModelPorts ports() const;
  // How to read a variant's file with this graph's shapes. Constant inputs and cuts are part of that file.
  ImportOptions variant_options() const;
  Result<Graph> read_variant(const Path& file) const;
};

// The inputs that importing has made constant: by --const, or because their given values decide a shape.
std::map<std::string, Tensor> constant_inputs(const ImportOptions& options, const std::vector<Port>& inputs);

// Adds all that decides a model's graph: its files, its inputs' shapes, its constant inputs and its cuts.
void add_model(CacheKey& key, std::span<const Hash> files, const std::vector<Port>& inputs,
               const ImportOptions& options);

// Empty where libcrypto is missing.
std::string sha256_of_file(const FileBytes& file);

}  // namespace edgewise
