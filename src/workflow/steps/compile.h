// The compile step: from a model's file to the artifact that a back end runs.
#pragma once

#include "workflow/results/records.h"
#include "workflow/steps/import.h"
#include "workflow/steps/targets.h"

namespace edgewise {

struct CompileArgs {
  // The model, as add_model() takes it.
  std::vector<Hash> files;
  std::vector<Port> inputs;
  ModelOptions options;
  std::function<Result<Artifact>()> import;

  const StepTarget& target;
  CompileRequest request;

  // A sweep has the artifact written to its output folder, and then measures that file.
  Path path;
  std::function<Result<void>(const Artifact&)> write;
};

struct CompiledArtifact {
  Compiled record;
  Artifact artifact;
};

std::optional<CompiledArtifact> compile(Step& step, const CompileArgs& args);

// The same step for a single command. `imported` is from OpenedModel::import_for(). Errors name the model.
Result<Artifact> compile_for(const Target& target, const OpenedModel& model, const Artifact& imported,
                             const CompileRequest& request, const Observer& observer);

// Writes the sidecars too, and removes one that only an earlier artifact had. No file may be one of `inputs`.
Result<void> write_artifact(const Backend& backend, const Artifact& artifact, const Path& path,
                            std::span<const Path> inputs);

}  // namespace edgewise
