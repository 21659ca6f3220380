#include "evaluation/inference/chunks.h"

#include <algorithm>
#include <future>

#include "base/cpu.h"
#include "evaluation/data/sampling.h"

namespace edgewise {
namespace {

// Enough for the cost of a request not to matter, and few enough for progress to be seen.
constexpr int64_t kChunkBytes = 4 << 20;
constexpr int64_t kMaxSamplesInChunk = 128;

}  // namespace

int64_t Chunks::length() const {
  const int64_t bytes = std::max<int64_t>(loader.input_spec.sample_bytes(), 1);
  return round_up(std::clamp<int64_t>(kChunkBytes / bytes, 1, kMaxSamplesInChunk), loader.input_spec.batch);
}

std::vector<SampleBatch> Chunks::load_during(const std::function<void()>& wait) const {
  constexpr int64_t kMaxBytes = 32 << 20;
  const int64_t max_chunks = std::min(count(), kMaxBytes / (length() * loader.input_spec.sample_bytes() + 1));
  std::future<void> waiting = std::async(std::launch::async, wait);
  std::vector<SampleBatch> chunks;
  ThreadPool pool(available_cores());
  while (std::ssize(chunks) < max_chunks &&
         waiting.wait_for(std::chrono::seconds(0)) == std::future_status::timeout)
    chunks.push_back(load(std::ssize(chunks), pool));
  waiting.get();
  return chunks;
}

Result<void> Chunks::check_skipped(const std::vector<SkippedSample>& skipped, int64_t chunks_read) const {
  if (std::ssize(skipped) <= std::min(std::max<int64_t>(samples() / 10, 1), samples() - 1)) return {};
  return skipped[0].error.within("too many samples are unreadable ({} of the first {})", skipped.size(),
                                 std::min(chunks_read * length(), samples()));
}

void skipped_fields(RecordVisitor& visit, std::vector<SkippedSample>& skipped) {
  std::vector<int64_t> indices;
  std::vector<std::string> messages, hints;
  for (const SkippedSample& sample : skipped) {
    indices.push_back(sample.index);
    messages.push_back(sample.error.message());
    hints.push_back(sample.error.remedy());
  }
  visit.derived("skipped", skipped.size());
  visit.derived("skipped_samples", messages);
  visit.cached(indices, messages, hints);
  for (size_t i = skipped.size(); i < std::min({indices.size(), messages.size(), hints.size()}); ++i)
    skipped.push_back({indices[i], invalid("{}", messages[i]).hint("{}", hints[i])});
}

Result<ReadableSamples> ReadableSamples::of(const DataLoader& loader, std::string_view activity,
                                            const Progress& progress) {
  std::vector<int64_t> readable;
  std::vector<SkippedSample> skipped;
  const Chunks chunks{loader};
  ThreadPool pool(available_cores());
  for (int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
    progress(activity, chunk * chunks.length(), chunks.samples());
    const SampleBatch batch = chunks.load(chunk, pool);
    readable.insert(readable.end(), batch.indices.begin(), batch.indices.end());
    skipped.insert(skipped.end(), batch.skipped.begin(), batch.skipped.end());
    EW_TRY(chunks.check_skipped(skipped, chunk + 1));
  }
  progress(activity, chunks.samples(), chunks.samples());
  return ReadableSamples{{subset(loader.dataset, readable), loader.input_spec}, std::move(skipped)};
}

Result<std::vector<Tensor>> ReadableSamples::load(int64_t batch) const {
  ThreadPool caller(1);
  const SampleBatch samples = load_batch(*loader.dataset, batch * loader.input_spec.batch,
                                         loader.input_spec.batch, loader.input_spec, caller);
  if (!samples.skipped.empty()) return samples.skipped[0].error;
  return inputs_from(samples, loader.input_spec);
}

}  // namespace edgewise
