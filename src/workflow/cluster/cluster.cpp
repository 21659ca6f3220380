#include "workflow/cluster/cluster.h"

#include <fmt/format.h>

#include <charconv>
#include <cstdlib>

#include "base/environment.h"
#include "base/private_files.h"
#include "base/text.h"
#include "evaluation/tasks/task.h"
#include "host/python.h"
#include "targets/backends/backend.h"
#include "targets/devices/address.h"
#include "targets/devices/host_load.h"
#include "workflow/results/records.h"
#include "workflow/sweep/stages.h"

namespace edgewise {
namespace {

Hash own_build() { return CacheKey("errand").key(); }

Hash key_of_chunk(const RemoteTask::Variant& variant, int64_t chunk) {
  return CacheKey("chunk").add("job", variant.job).add("chunk", "{}", chunk).key();
}

// A node that has other files at the same paths must not leave scores under the sweep's keys.
Hash key_of_shard(const SweepSamples& samples, const RemoteTask& remote_task) {
  const int64_t length = Chunks{samples.scored()->loader}.length();
  CacheKey cache_key("shard");
  samples.describe_scoring(cache_key);
  return cache_key
      .add("samples", samples.key_of_scored(remote_task.first_chunk * length, remote_task.end_chunk * length))
      .key();
}

Result<RemoteTask> remote_task_in(std::string_view hexadecimal) {
  Bytes bytes(hexadecimal.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(&hexadecimal[2 * i], &hexadecimal[2 * i] + 2, reinterpret_cast<uint8_t&>(bytes[i]), 16);
  Result<RemoteTask> remote_task = Serializer::decode<RemoteTask>(bytes);
  if (remote_task.ok() && remote_task->build == own_build()) return remote_task;
  return device_failure("it has another build of edgewise").hint("install one wheel on every node");
}

Result<void> score_shard(ModelPlan& plan, const RemoteTask& remote_task,
                         const std::shared_ptr<Device>& device) {
  if (key_of_shard(*plan.samples, remote_task) != remote_task.shard)
    return invalid("it has other data at the same path");
  const DataLoader& loader = plan.samples->scored()->loader;
  std::deque<Artifact> artifacts;
  std::vector<std::unique_ptr<Task>> tasks;
  std::vector<InferenceJob> variants;
  for (const RemoteTask::Variant& variant : remote_task.variants) {
    const std::optional<FileBytes> file = plan.sweep.cache.read_file(variant.artifact);
    if (!file) return device_failure("the cache has lost a plan").hint("raise EDGEWISE_CACHE_LIMIT");
    const Artifact& artifact = artifacts.emplace_back(EW_TRY(open_plan(*file)));
    variants.push_back(
        tasks.emplace_back(EW_TRY(Task::of(artifact.outputs, loader, plan.samples->scored()->task)))
            ->inference_job(artifact));
  }
  Journal journal;
  InferenceOptions options{loader, journal};
  options.done_elsewhere = [&](size_t /*variant*/, int64_t chunk) {
    return chunk >= remote_task.first_chunk && chunk < remote_task.end_chunk
               ? std::nullopt
               : std::optional(ChunkPredictions{});
  };
  const InferenceResults fed = run_inference(
      EW_TRY(Target::probe(device, reference_backend(), {remote_task.threads, remote_task.isa})), variants,
      options);
  for (size_t i = 0; i < variants.size(); ++i) {
    if (!fed.variants[i].ok()) return fed.variants[i].error();
    for (int64_t chunk = remote_task.first_chunk; chunk < remote_task.end_chunk; ++chunk) {
      ChunkPredictions done{EW_TRY(journal.read(fed.variants[i]->parts[chunk])), fed.skipped};
      std::erase_if(done.skipped,
                    [&](const SkippedSample& s) { return s.index / Chunks{loader}.length() != chunk; });
      plan.sweep.cache.write(key_of_chunk(remote_task.variants[i], chunk), Serializer::encode(done));
    }
  }
  return {};
}

}  // namespace

Result<void> join_cluster(const std::string& address, const SweepRequest& request) {
  if (request.is_fresh)
    return invalid("--fresh ignores the cache, through which --cluster works")
        .hint("set EDGEWISE_CACHE to an empty folder instead");
  setenv("RAY_ADDRESS", address.c_str(), 1);
  return kClusterExtra.check();
}

// Each errand gets a line of the report: the node, its seconds, and any failure, with tabs between them.
Result<void> delegate(ModelPlan& plan, std::vector<Delegation> delegations) {
  if (delegations.empty()) return {};
  std::vector<std::string> texts;
  for (auto& [remote_task, jobs] : delegations) {
    remote_task.model = plan.results.name;
    remote_task.build = own_build();
    remote_task.scored_key = plan.samples->scored_key();
    texts.push_back(fmt::format("{:02x}", fmt::join(Serializer::encode(remote_task), "")));
  }
  // Nodes look for this file, to show that they share the cache. Its name is one that the cache may drop.
  std::error_code ignored;
  const Path report = std::filesystem::absolute(EW_TRY(cache_folder("steps")), ignored) /
                      Hash::of(bytes_of(describe_holder())).name();
  EW_TRY(write_private_file(report, fmt::format("{}", fmt::join(texts, "\n"))));
  std::vector<std::string> arguments = {report, std::to_string(delegations[0].remote_task.threads)};
  arguments.insert(arguments.end(), plan.sweep.request.cluster_arguments.begin(),
                   plan.sweep.request.cluster_arguments.end());
  const Progress progress = plan.progress_of({}, "cluster");
  progress(name_of(delegations[0].remote_task.kind), 0, 1);
  const Result<void> ran = kClusterExtra.run("edgewise._errands", arguments);
  progress(name_of(delegations[0].remote_task.kind), 1, 1);
  const Result<FileBytes> file = FileBytes::open(report);
  std::filesystem::remove(report, ignored);
  if (!ran.ok()) return ran.error().within("--cluster");

  const std::vector<std::string_view> lines = split(file.ok() ? file->text() : "", '\n');
  std::set<std::string_view> told;
  for (size_t i = 0; i < std::min(lines.size(), delegations.size()); ++i) {
    std::vector<std::string_view> fields = split(lines[i], '\t');
    fields.resize(3);
    if (fields[2].empty()) {
      for (Job* job : delegations[i].jobs)
        plan.sweep.jobs.credit(*job, std::string(fields[0]), parse_number<double>(fields[1]).value_or(0));
    } else if (told.insert(fields[2]).second) {
      plan.sweep.request.notice(fmt::format("the cluster left some work to this machine: {}", fields[2]));
    }
  }
  return {};
}

Result<void> delegate_scoring(ModelPlan& plan, std::span<const SharedScoring> variants) {
  // Each shard starts a process and loads the plans, so it should be worth that.
  constexpr int64_t kMostShards = 256, kLeastChunks = 16;
  const Target& target = *plan.host->target;
  // A tuning holds for one machine, and a Python function lives in one process.
  if (target.load_options.tune || plan.request.scoring.task.decoder.name.starts_with(kPythonDecoder))
    return {};
  const int64_t chunks = Chunks{plan.samples->scored()->loader}.count(),
                length = std::max(divide_up(chunks, kMostShards), kLeastChunks);
  std::vector<Delegation> shards;
  for (int64_t first = 0; first < chunks; first += length) {
    Delegation shard{
        {RemoteTask::Kind::kScore, 0, first, std::min(first + length, chunks), target.threads, target.isa}};
    for (const auto& [job, variant] : variants) {
      if (scored_on_cluster(plan.sweep.cache, variant, shard.remote_task.end_chunk - 1)) continue;
      shard.remote_task.variants.push_back(variant);
      shard.jobs.push_back(job);
    }
    shard.remote_task.shard = key_of_shard(*plan.samples, shard.remote_task);
    if (!shard.jobs.empty()) shards.push_back(std::move(shard));
  }
  return delegate(plan, std::move(shards));
}

std::optional<ChunkPredictions> scored_on_cluster(const StepCache& cache, const RemoteTask::Variant& variant,
                                                  int64_t chunk) {
  Result<ChunkPredictions> done =
      Serializer::decode<ChunkPredictions>(cache.read(key_of_chunk(variant, chunk)).value_or(Bytes()));
  return done.ok() ? std::optional(done.take()) : std::nullopt;
}

Result<void> run_remote_task(SweepRequest request, std::string_view text) {
  const RemoteTask remote_task = EW_TRY(remote_task_in(text));
  const auto wanted = std::ranges::find(request.models, remote_task.model,
                                        [](const ModelRequest& model) { return model.source.name; });
  const char* folder = environment_value("EDGEWISE_ERRAND_FOLDER");
  if (wanted == request.models.end() || !folder) return invalid("it has another project at the same path");
  request.folder = folder;

  const HostLoad load(ignore_notice, true);
  StepCache cache(request.cache_limit, ignore_notice);
  JobList jobs(request, cache);
  const SweepContext context{request, cache, jobs,
                             [](const std::function<void()>& change) { return change(), Result<void>(); }};
  ModelResults results{.name = remote_task.model};
  ModelPlan plan{context, *wanted, results, &jobs.add({Stage::kConvert, remote_task.model}, {})};
  EW_TRY(plan.choose_recipes());
  EW_TRY(plan.open());
  EW_TRY(plan.samples->hash(ignore_progress, remote_task.scored_key));
  const Board host = Board::of(EW_TRY(open_devices("local", {}, ignore_notice))[0]);
  if (remote_task.kind == RemoteTask::Kind::kScore) return score_shard(plan, remote_task, host.devices[0]);

  // It reaches none of the devices. Their back ends alone decide which makings there are.
  std::deque<Board> boards;
  for (size_t i = 0; i < request.devices.size(); ++i) boards.push_back({{request.devices[i].address}, i});
  EW_TRY(plan.choose_places(boards, host));
  EW_TRY(plan.add_jobs());
  if (plan.calibrate) EW_TRY(plan.samples->read_for_calibration(cache, ignore_progress));
  make_for_cluster(
      plan, remote_task.kind == RemoteTask::Kind::kMake ? std::optional(remote_task.making) : std::nullopt);
  for (const Job& job : jobs.snapshot()) {
    if (job.status == JobStatus::kFailed) return *job.failure;
  }
  return {};
}

}  // namespace edgewise
