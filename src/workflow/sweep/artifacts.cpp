#include "workflow/sweep/artifacts.h"

#include <fmt/format.h>

#include "host/cache_folder.h"
#include "workflow/sweep/boards.h"

namespace edgewise {

Compiled keep_artifact(const Artifact& artifact, StepCache& cache) {
  const auto keep = [&](const FileBytes& file) {
    return CachedFile{cache.write_file(file.bytes()), std::ssize(file.bytes()), sha256_of_file(file)};
  };
  Compiled kept{keep(artifact.file), artifact};
  for (const auto& [extension, file] : artifact.sidecars) kept.sidecars.emplace_back(extension, keep(file));
  return kept;
}

std::optional<Artifact> recall_artifact(const Compiled& kept, const StepCache& cache) {
  const std::optional<FileBytes> file = cache.read_file(kept.artifact.key);
  if (!file) return std::nullopt;
  Artifact artifact{kept.facts, *file};
  for (const auto& [extension, companion] : kept.sidecars) {
    const std::optional<FileBytes> other = cache.read_file(companion.key);
    if (!other) return std::nullopt;
    artifact.sidecars[extension] = *other;
  }
  return artifact;
}

void describe_fitting(const Backend& backend, const CompileRequest& fitting, CacheKey& cache_key) {
  if (const std::optional<Normalization>& n = fitting.normalization; n && backend.folds_normalization)
    cache_key.add("pixels", "over {}, mean {}, deviation {}, bgr {}", n->divisor, fmt::join(n->mean, ","),
                  fmt::join(n->deviation, ","), n->bgr);
  if (!fitting.extension.empty()) cache_key.add("as", "{}", fitting.extension);
}

Result<Artifact> fit_or_recall(const Artifact& built, const Target& target, const CompileRequest& fitting,
                               const Notice& notice) {
  if (target.backend->runs_plans || !target.load_options.use_cache) return target.compile(built, fitting);
  StepCache cache(EW_TRY(cache_limit()), notice);
  CacheKey cache_key("fit");
  cache_key.add("model", built.key())
      .add("device", "{}", Board::of(target.device).identity)
      .add("back end", "{}", target.describe());
  describe_fitting(*target.backend, fitting, cache_key);
  const Result<Compiled> kept = Serializer::decode<Compiled>(cache.read(cache_key.key()).value_or(Bytes()));
  if (std::optional<Artifact> earlier = kept.ok() ? recall_artifact(*kept, cache) : std::nullopt) {
    earlier->notes.emplace_back("it was built earlier, and --no-cache builds it again");
    return *earlier;
  }
  Artifact artifact = EW_TRY(target.compile(built, fitting));
  if (artifact.build_seconds) {
    cache.write(cache_key.key(), Serializer::encode(keep_artifact(artifact, cache)));
    cache.trim();
  }
  return artifact;
}

Result<void> write_artifact(const Backend& backend, const Artifact& artifact, const Path& path,
                            std::span<const Path> inputs) {
  std::map<Path, FileBytes> files;
  for (const auto& [extension, file] : artifact.sidecars) files[sidecar_path(path, extension)] = file;
  files[path] = artifact.file;
  for (const auto& [place, file] : files) EW_TRY(refuse_overwrite(place, inputs));
  for (const auto& [place, file] : files) {
    const Result<FileBytes> there = FileBytes::open(place);
    if (!there.ok() || there->text() != file.text()) EW_TRY(write_file(place, file.bytes()));
  }
  const Path stale = sidecar_path(path, backend.optional_sidecar);
  if (std::error_code ignored; !backend.optional_sidecar.empty() && !files.contains(stale) &&
                               is_file(stale) && refuse_overwrite(stale, inputs).ok())
    std::filesystem::remove(stale, ignored);
  return {};
}

}  // namespace edgewise
