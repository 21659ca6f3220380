#include "workflow/cluster/cluster.h"

#include <fmt/format.h>
#include <numeric>

#include "base/environment.h"
#include "base/private_files.h"
#include "evaluation/data/sampling.h"
#include "host/python.h"
#include "targets/devices/host_load.h"
#include "workflow/results/records.h"

namespace edgewise {

Hash RemoteTask::hash_shard(const Samples& samples) const {
  const DataLoader& loader = samples.scored->loader;
  const int64_t length = Chunks{loader}.length(), first = first_chunk * length;
  std::vector<int64_t> indices(
      std::max<int64_t>(std::min(end_chunk * length, loader.dataset->size()) - first, 0));
  std::iota(indices.begin(), indices.end(), first);
  CacheKey key("shard");
  samples.add_scoring_to_key(key);
  if (!indices.empty()) key.add("samples", hash_samples(*subset(loader.dataset, indices), ignore_progress));
  return key.key();
}

Result<Cluster> Cluster::join(const SweepRequest& request) {
  if (request.config.ignores_cache)
    return invalid("--fresh ignores the cache, through which --cluster works")
        .hint("set EDGEWISE_CACHE to an empty folder instead");
  setenv("RAY_ADDRESS", request.config.sweep.cluster.c_str(), 1);
  EW_TRY(kClusterExtra.check());

  Cluster cluster;
  cluster.arguments_ = {"sweep"};
  if (!request.model_or_project.empty())
    cluster.arguments_.push_back((request.model_or_project.starts_with('-') ? "./" : "") +
                                 request.model_or_project);
  for (const Setting& setting : request.flags) {
    if (setting.name == "post") continue;  // a collector's address may hold a secret
    for (const std::string& value : setting.values)
      cluster.arguments_.push_back(fmt::format("--{}={}", setting.name, value));
  }
  return cluster;
}

// One file carries a line for each task, and then a line for each outcome: the node, its seconds, and any
// failure, with tabs between them.
Result<void> Cluster::run(std::vector<Submission> submissions, const std::string& model,
                          const Samples& samples, StepList& steps) const {
  if (submissions.empty()) return {};
  std::vector<std::string> tasks;
  for (Submission& submission : submissions) {
    submission.task.model = model;
    submission.task.build = RemoteTask::own_build();
    submission.task.scored_key = samples.scored_key();
    tasks.push_back(fmt::format("{:02x}", fmt::join(Serializer::encode(submission.task), "")));
  }

  // Nodes look for this file, to show that they share the cache. Its name is one that the cache may evict.
  std::error_code ignored;
  const Path exchange = std::filesystem::absolute(EW_TRY(cache_folder("steps")), ignored) /
                        Hash::of(bytes_of(describe_holder())).name();
  EW_TRY(write_private_file(exchange, fmt::format("{}", fmt::join(tasks, "\n"))));
  std::vector<std::string> arguments = {exchange, std::to_string(submissions[0].task.threads)};
  arguments.insert(arguments.end(), arguments_.begin(), arguments_.end());

  const Progress progress = steps.progress_of({}, model + ", cluster");
  progress(name_of(submissions[0].task.kind), 0, 1);
  const Result<void> ran = kClusterExtra.run("edgewise._remote_tasks", arguments);
  progress(name_of(submissions[0].task.kind), 1, 1);
  const Result<FileBytes> file = FileBytes::open(exchange);
  std::filesystem::remove(exchange, ignored);
  if (!ran.ok()) return ran.error().within("--cluster");

  const std::vector<std::string_view> lines = split(file.ok() ? file->text() : "", '\n');
  std::set<std::string_view> failures;
  for (size_t i = 0; i < std::min(lines.size(), submissions.size()); ++i) {
    std::vector<std::string_view> fields = split(lines[i], '\t');
    fields.resize(3);
    if (fields[2].empty()) {
      for (Step* step : submissions[i].steps)
        step->record_node_time(std::string(fields[0]), parse_number<double>(fields[1]).value_or(0));
    } else if (failures.insert(fields[2]).second) {
      steps.observer().notice(fmt::format("the cluster left some work to this machine: {}", fields[2]));
    }
  }
  return {};
}

std::vector<Submission> shards_to_score(std::span<const RemoteTask::Scored> plans,
                                        std::span<Step* const> steps, const Target& host,
                                        const Samples& samples) {
  // Each shard starts a process and loads the plans, so it must be long enough to be worth that.
  constexpr int64_t kMaxShards = 256, kMinChunks = 16;
  const int64_t chunks = Chunks{samples.scored->loader}.count();
  const int64_t length = std::max(divide_up(chunks, kMaxShards), kMinChunks);
  std::vector<Submission> shards;
  for (int64_t first = 0; first < chunks; first += length) {
    Submission shard{{.kind = RemoteTask::Kind::kScore,
                      .first_chunk = first,
                      .end_chunk = std::min(first + length, chunks),
                      .threads = host.threads,
                      .isa = host.isa}};
    for (size_t i = 0; i < plans.size(); ++i) {
      if (scored_on_cluster(steps[i]->cache(), plans[i], shard.task.end_chunk - 1)) continue;
      shard.task.scored.push_back(plans[i]);
      shard.steps.push_back(steps[i]);
    }
    if (shard.steps.empty()) continue;
    shard.task.shard = shard.task.hash_shard(samples);
    shards.push_back(std::move(shard));
  }
  return shards;
}

std::optional<ChunkPredictions> scored_on_cluster(const StepCache& cache, const RemoteTask::Scored& plan,
                                                  int64_t chunk) {
  return cache.read_record<ChunkPredictions>(chunk_key(plan, chunk));
}

}  // namespace edgewise
