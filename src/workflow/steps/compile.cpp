#include "workflow/steps/compile.h"

#include <fmt/format.h>

#include "host/cache_folder.h"
#include "workflow/steps/cached_file.h"

namespace edgewise {
namespace {

CacheKey compile_key(const CompileArgs& args) {
  const Backend& backend = *args.target.backend;
  CacheKey key("compile");
  add_model(key, args.files, args.inputs, args.options.import);
  key.add("rewrites", "{}", args.options.compile.rewrite).add("back end", "{}", args.target.description);
  if (!backend.runs_plans) key.add("device", "{}", args.target.device.identity);
  if (backend.runs_plans && !backend.options.empty())
    key.add("flags", "{}", args.target.engine.flags.describe());
  if (const std::optional<Normalization>& n = args.request.normalization; n && backend.folds_normalization)
    key.add("normalization", "over {}, mean {}, deviation {}, bgr {}", n->divisor, fmt::join(n->mean, ","),
            fmt::join(n->deviation, ","), n->bgr);
  if (const std::string& extension = args.request.extension;
      !extension.empty() && extension != backend.extension)
    key.add("format", "{}", extension);
  return key;
}

// Empty if a file is neither at `path` nor in the cache.
std::optional<Artifact> load_artifact(const Compiled& record, const Path& path, const StepCache& cache) {
  std::optional<FileBytes> file = file_with_contents(record.artifact, path);
  if (!file && !(file = cache.read_file(record.artifact.key))) return std::nullopt;
  Artifact artifact{record.info, *file};
  for (const auto& [extension, sidecar] : record.sidecars) {
    if (!(file = cache.read_file(sidecar.key))) return std::nullopt;
    artifact.sidecars[extension] = *file;
  }
  return artifact;
}

Result<Artifact> build_artifact(Step& step, const CompileArgs& args) {
  const Backend& backend = *args.target.backend;
  const Artifact imported = EW_TRY(args.import());
  if (backend.runs_plans) return Target::portable(backend, args.target.engine.flags).compile(imported);
  step.progress()("building for " + backend.name, 0, 1);
  return on_any_replica<Artifact>(
      *args.target.probed, [&](const Target& replica) { return replica.compile(imported, args.request); });
}

Result<void> install_artifact(const CompileArgs& args, Artifact& artifact) {
  if (!args.write) return {};
  EW_TRY(args.write(artifact));
  artifact.file = EW_TRY(FileBytes::open(args.path));
  return {};
}

}  // namespace

std::optional<CompiledArtifact> compile(Step& step, const CompileArgs& args) {
  const CacheKey key = compile_key(args);
  std::optional<Artifact> artifact;
  std::optional<Compiled> record = step.load_cached<Compiled>(key, [&](const Compiled& cached) {
    artifact = load_artifact(cached, args.path, step.cache());
    return artifact && (step.is_dry_run() || install_artifact(args, *artifact).ok());
  });
  const auto build = [&]() -> Result<Compiled> {
    artifact = EW_TRY(build_artifact(step, args));
    for (const std::string& note : artifact->notes) step.log(note);
    EW_TRY(install_artifact(args, *artifact));
    Compiled built{cache_file(artifact->file, step.cache()), *artifact};
    for (const auto& [extension, file] : artifact->sidecars)
      built.sidecars.emplace_back(extension, cache_file(file, step.cache()));
    return built;
  };
  if (!record) record = step.run<Compiled>(key, build);
  return record ? std::optional(CompiledArtifact{*record, *artifact}) : std::nullopt;
}

Result<Artifact> compile_for(const Target& target, const OpenedModel& model, const Artifact& imported,
                             const CompileRequest& request, const Observer& observer) {
  // Importing has done all the slow work of a plan.
  if (target.backend->runs_plans || !target.load_options.use_cache)
    return target.compile(imported, request).within("{}", model.path.string());

  StepList steps({}, EW_TRY(cache_limit()), observer);
  Step& step = steps.add({StepKind::kCompile});
  const std::optional<CompiledArtifact> compiled =
      compile(step, {EW_TRY(model.file_hashes()), imported.inputs, model.options, [&] { return imported; },
                     StepTarget::of(target), request});
  EW_TRY(steps.first_failure().within("{}", model.path.string()));
  steps.cache().trim();
  Artifact artifact = compiled->artifact;
  if (artifact.build_seconds && step.summary().status == StepStatus::kCached)
    artifact.notes.emplace_back("the artifact was built earlier, and --no-cache builds it again");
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
