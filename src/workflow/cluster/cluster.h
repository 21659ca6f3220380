// A sweep hands tasks to the nodes of a Ray cluster. Each runs this program with the sweep's own arguments,
// and leaves its results in the cache, which all share. The sweep then does whatever the cache still lacks,
// so a lost task costs only time.
#pragma once

#include "evaluation/inference/inference.h"
#include "evaluation/tasks/task.h"
#include "workflow/config/request.h"
#include "workflow/steps/samples.h"

namespace edgewise {

// Where a node's process finds its task.
inline constexpr const char* kRemoteTaskVariable = "EDGEWISE_REMOTE_TASK";

struct RemoteTask {
  enum class Kind { kCalibrate, kQuantize, kScore };
  // The cache keys of a plan, and of its evaluation.
  struct Scored {
    Hash artifact, evaluation;
  };

  Kind kind = Kind::kCalibrate;
  int64_t variant = 0;  // to quantize

  // A shard of the data, and how to score it.
  int64_t first_chunk = 0, end_chunk = 0, threads = 1;
  Isa isa = Isa::kScalar;
  std::vector<Scored> scored;
  Hash shard;  // of its samples, as the sweep sees them

  std::string model;
  Hash build, scored_key;

  static Hash own_build() { return CacheKey("remote task").key(); }
  // A node that has other files at the same paths must not leave scores under the sweep's keys.
  Hash hash_shard(const Samples& samples) const;
};

inline std::span<const std::string_view> names_of(RemoteTask::Kind /*unused*/) {
  static constexpr std::string_view kNames[] = {"calibrate", "quantize", "score"};
  return kNames;
}

// A task for the cluster, with the sweep's steps whose work it does.
struct Submission {
  RemoteTask task;
  std::vector<Step*> steps;
};

class Cluster {
 public:
  // Points this process, and its cluster:// devices, at the cluster.
  static Result<Cluster> join(const SweepRequest& request);

  // Tuned kernels suit one machine, and a Python function lives in one process.
  static bool can_score(const Target& host, const TaskOptions& task) {
    return !host.load_options.tune && !calls_python(task);
  }

  // Waits for all the tasks, and fails only if the cluster cannot be used at all.
  Result<void> run(std::vector<Submission> submissions, const std::string& model, const Samples& samples,
                   StepList& steps) const;

 private:
  std::vector<std::string> arguments_;  // from which a node makes the same request
};

// The shards that the cache lacks, of plans that each have a step. Nodes use the host's instruction set and
// threads, and so get its bits.
std::vector<Submission> shards_to_score(std::span<const RemoteTask::Scored> plans,
                                        std::span<Step* const> steps, const Target& host,
                                        const Samples& samples);

inline Hash chunk_key(const RemoteTask::Scored& plan, int64_t chunk) {
  return CacheKey("chunk").add("evaluation", plan.evaluation).add("chunk", "{}", chunk).key();
}
std::optional<ChunkPredictions> scored_on_cluster(const StepCache& cache, const RemoteTask::Scored& plan,
                                                  int64_t chunk);

// A node's side, in node.cpp. `task` is the value of kRemoteTaskVariable.
Result<void> run_remote_task(SweepRequest request, std::string_view task);

}  // namespace edgewise
