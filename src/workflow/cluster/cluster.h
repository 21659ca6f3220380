// A sweep hands errands to the nodes of a Ray cluster. Each runs this program with the sweep's own arguments,
// and leaves its results in the cache, which all share. The sweep then does whatever the cache still lacks,
// so a lost errand costs time alone.
#pragma once

#include "workflow/sweep/model_plan.h"

namespace edgewise {

// Where a node's process finds its errand.
inline constexpr const char* kRemoteTaskVariable = "EDGEWISE_ERRAND";

struct RemoteTask {
  enum class Kind { kCalibrate, kMake, kScore };
  struct Variant {
    Hash artifact, job;
    void fields(Serializer& visit) { visit(artifact, job); }
  };

  Kind kind = Kind::kCalibrate;
  int64_t making = 0;
  // A shard of the data, and how it is scored.
  int64_t first_chunk = 0, end_chunk = 0, threads = 1;
  Isa isa = Isa::kScalar;
  std::vector<Variant> variants;
  Hash shard;  // of all that, as the sweep sees it

  std::string model;
  Hash build, scored_key;

  void fields(Serializer& visit) {
    visit(kind, making, first_chunk, end_chunk, threads, isa, variants, shard, model, build, scored_key);
  }
};

inline std::span<const std::string_view> names_of(RemoteTask::Kind /*unused*/) {
  static constexpr std::string_view kNames[] = {"calibrate", "make", "score"};
  return kNames;
}

// Points this process, and its cluster:// devices, at the cluster. Refuses what cannot be done there.
Result<void> join_cluster(const std::string& address, const SweepRequest& request);

struct Delegation {
  RemoteTask remote_task;
  std::vector<Job*> jobs;  // that it serves
};

// Waits for all. It fails only where the cluster cannot be used at all.
Result<void> delegate(ModelPlan& plan, std::vector<Delegation> delegations);

struct SharedScoring {
  Job* job;
  RemoteTask::Variant variant;
};

// Of variants on this machine's CPU. Nodes use its instruction set and threads, and so get its bits.
Result<void> delegate_scoring(ModelPlan& plan, std::span<const SharedScoring> variants);
std::optional<ChunkPredictions> scored_on_cluster(const StepCache& cache, const RemoteTask::Variant& variant,
                                                  int64_t chunk);

// On a node.
Result<void> run_remote_task(SweepRequest request, std::string_view text);

}  // namespace edgewise
