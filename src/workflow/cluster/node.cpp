#include "workflow/cluster/cluster.h"

#include <charconv>

#include "base/environment.h"
#include "host/cache_folder.h"
#include "targets/devices/host_load.h"
#include "workflow/steps/evaluate.h"
#include "workflow/sweep/model_sweep.h"

namespace edgewise {
namespace {

Result<RemoteTask> parse_task(std::string_view hexadecimal) {
  Bytes bytes(hexadecimal.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(&hexadecimal[2 * i], &hexadecimal[2 * i] + 2, reinterpret_cast<uint8_t&>(bytes[i]), 16);
  Result<RemoteTask> task = Serializer::decode<RemoteTask>(bytes);
  if (task.ok() && task->build == RemoteTask::own_build()) return task;
  return device_failure("the node has another build of edgewise")
      .hint("install the same wheel on every node");
}

Result<void> score_shard(const RemoteTask& task, const Samples& samples, const DeviceGroup& host,
                         StepCache& cache) {
  if (task.hash_shard(samples) != task.shard) return invalid("the node has other data at the same path");
  std::vector<Artifact> plans;
  for (const RemoteTask::Scored& scored : task.scored) {
    const std::optional<FileBytes> file = cache.read_file(scored.artifact);
    if (!file) return device_failure("the cache has lost a plan").hint("raise EDGEWISE_CACHE_LIMIT");
    plans.push_back(EW_TRY(open_plan(*file)));
  }
  const Target target = EW_TRY(host.probe(reference_backend(), {task.threads, task.isa}));
  return predict_chunks(target, plans, {samples.scored->loader, samples.scored->task}, task.first_chunk,
                        task.end_chunk, [&](size_t plan, int64_t chunk, const ChunkPredictions& predictions) {
                          cache.write(chunk_key(task.scored[plan], chunk), Serializer::encode(predictions));
                        });
}

}  // namespace

Result<void> run_remote_task(SweepRequest request, std::string_view text) {
  const RemoteTask task = EW_TRY(parse_task(text));
  const auto wanted = std::ranges::find(request.models, task.model,
                                        [](const ModelRequest& model) { return model.source.name; });
  const char* folder = environment_value("EDGEWISE_REMOTE_TASK_FOLDER");
  if (wanted == request.models.end() || !folder)
    return invalid("the node has another project at the same path");
  request.folder = folder;

  const HostBusyLock busy(ignore_notice, true);
  StepList steps(step_policy(request), EW_TRY(cache_limit()), {});
  const SweepContext context{request, steps};
  ModelResults results{.name = task.model};
  ModelSweep model(context, *wanted, results);
  EW_TRY(model.choose_recipes());
  EW_TRY(model.open());
  EW_TRY(steps.first_failure());
  EW_TRY(model.read_samples(task.scored_key));
  const DeviceGroup host = EW_TRY(DeviceGroup::host());
  if (task.kind == RemoteTask::Kind::kScore) return score_shard(task, model.samples(), host, steps.cache());

  // The node reaches none of the devices. Their back ends alone decide which variants there are.
  std::vector<DeviceGroup> devices;
  for (size_t i = 0; i < request.devices.size(); ++i) devices.push_back({{request.devices[i].address}, i});
  EW_TRY(model.choose_targets(devices, host));
  EW_TRY(model.add_steps());
  model.build_only(task.kind == RemoteTask::Kind::kQuantize ? std::optional<size_t>(task.variant)
                                                            : std::nullopt);
  return steps.first_failure();
}

}  // namespace edgewise
