// Runs a dataset through several variants on a device, or on identical boards that share it.
//
// A chunk of samples is sent once, and goes through every variant that fits on the board beside the others.
// While one chunk is being run, the next is sent and a third is decoded. What is finished is kept through a
// lost link, the loss of one of the boards, and the end of this process.
#pragma once

#include "evaluation/inference/chunks.h"
#include "host/journal.h"
#include "targets/backends/backend.h"

namespace edgewise {

// What one variant made of one chunk.
struct ChunkPredictions {
  Bytes digest;
  std::vector<SkippedSample> skipped;
};

struct InferenceOptions {
  const DataLoader& loader;
  Journal& journal;
  Progress progress = ignore_progress;
  int64_t feeds = 1;                     // that run at once, and share this machine's cores
  std::span<const SampleBatch> decoded;  // the first chunks, if any are ready
  std::function<std::optional<ChunkPredictions>(size_t variant, int64_t chunk)> done_elsewhere;
};

// A variant, and how a chunk's outputs are reduced to what is worth keeping.
struct InferenceJob {
  const Artifact& artifact;
  runner::Wanted wanted;
  // It may depend on the outputs, on the samples' places and framings, and on `settings`. Any thread may call
  // it.
  std::function<Bytes(const SampleBatch& samples, const runner::Outputs& outputs)> digest;
  std::string settings;
};

struct Predictions {
  const Journal* journal = nullptr;
  std::vector<Hash> parts;  // one for each chunk, in order
  int64_t resumed = 0;      // samples that an earlier try had done

  Result<void> for_each_digest(const std::function<void(const Bytes& digest)>& visit) const;
};

struct InferenceResults {
  std::vector<Result<Predictions>> variants;
  std::vector<SkippedSample> skipped;
};

// The variants take the same inputs.
InferenceResults run_inference(const Target& target, std::span<const InferenceJob> variants,
                               const InferenceOptions& options);

// One for each target, so that finishing one job discards nothing of another.
std::deque<Journal> journals_for(std::string_view command, const Path& model, const DataLoader& loader,
                                 std::span<const Target> targets);

}  // namespace edgewise
