// Runs a dataset through several variants on a device, or on identical devices that each take a shard.
//
// A chunk of samples is sent once, and goes through every variant that fits in the device's memory. While one
// chunk runs, the next is sent and a third is decoded. Finished chunks survive a lost connection, the loss of
// one of the devices, and the end of this process.
#pragma once

#include "evaluation/inference/chunks.h"
#include "host/journal.h"
#include "targets/backends/backend.h"

namespace edgewise {

// One variant's predictions for one chunk, as InferenceJob::postprocess encoded them.
struct ChunkPredictions {
  Bytes bytes;
  std::vector<SkippedSample> skipped;

  void fields(RecordVisitor& visit) {
    visit.cached(bytes);
    skipped_fields(visit, skipped);
  }
};

struct InferenceOptions {
  const DataLoader& loader;
  Journal& journal;
  Progress progress = ignore_progress;
  int64_t concurrent_runs = 1;           // calls of run_inference() that share this machine's cores
  std::span<const SampleBatch> decoded;  // the first chunks, if any are ready
  std::function<std::optional<ChunkPredictions>(size_t variant, int64_t chunk)> cluster_predictions;
};

// A variant, and how a chunk's raw outputs become predictions.
struct InferenceJob {
  const Artifact& artifact;
  runner::OutputSelection wanted;
  // The result may depend only on the outputs, the samples' indices and framings, and `settings`. Any thread
  // may call this.
  std::function<Bytes(const SampleBatch& samples, const runner::Outputs& outputs)> postprocess;
  std::string settings;
};

// A postprocess function encodes plain values one after another, and its task decodes them in the same order.
template <class T>
void append_values(Bytes& chunk, std::span<const T> values) {
  chunk.insert(chunk.end(), std::as_bytes(values).begin(), std::as_bytes(values).end());
}

template <class T>
void take_values(std::span<const std::byte>& chunk, std::span<T> values) {
  std::copy_n(chunk.begin(), values.size_bytes(), std::as_writable_bytes(values).begin());
  chunk = chunk.subspan(values.size_bytes());
}

// One variant's predictions for the whole dataset. They stay on the disk.
struct Predictions {
  const Journal* journal = nullptr;
  std::vector<Hash> parts;  // one for each chunk, in order
  int64_t resumed = 0;      // samples that an earlier, unfinished run had done

  Result<void> for_each_chunk(const std::function<void(const Bytes& chunk)>& visit) const;
};

struct InferenceResults {
  std::vector<Result<Predictions>> variants;
  std::vector<SkippedSample> skipped;
};

// The variants take the same inputs.
InferenceResults run_inference(const Target& target, std::span<const InferenceJob> variants,
                               const InferenceOptions& options);

}  // namespace edgewise
