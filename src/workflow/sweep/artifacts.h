// What a vendor's compiler makes takes minutes, so every command keeps it in the sweeps' cache.
#pragma once

#include "host/step_cache.h"
#include "workflow/results/records.h"

namespace edgewise {

Compiled keep_artifact(const Artifact& artifact, StepCache& cache);
// Nothing where the cache has lost a part.
std::optional<Artifact> recall_artifact(const Compiled& kept, const StepCache& cache);

void describe_fitting(const Backend& backend, const CompileRequest& fitting, CacheKey& cache_key);

// Target::fit(), for a command other than `sweep`.
Result<Artifact> fit_or_recall(const Artifact& built, const Target& target, const CompileRequest& fitting,
                               const Notice& notice);

// Where an artifact's other files go: under its whole name, so that they replace none of the user's own.
// Caffe's weights must have their network's stem.
inline Path sidecar_path(Path artifact, const std::string& extension) {
  return extension_of(artifact) == ".prototxt" ? artifact.replace_extension(extension)
                                               : artifact += extension;
}
// It writes them too, and removes one that only an earlier artifact had. None may be one of `inputs`.
Result<void> write_artifact(const Backend& backend, const Artifact& artifact, const Path& path,
                            std::span<const Path> inputs);

}  // namespace edgewise
