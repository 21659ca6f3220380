#include "measure/pictures.h"

#include <algorithm>
#include <future>

#include "base/cpu.h"
#include "data/sampling.h"

namespace edgewise {
namespace {

// Enough for the cost of a request not to matter, and few enough for progress to be seen.
constexpr int64_t kChunkBytes = 4 << 20;
constexpr int64_t kMostPicturesInChunk = 128;

}  // namespace

Result<ImageInput> picture_input(const std::vector<Port>& inputs) {
  if (inputs.size() != 1) {
    return invalid("the model has {} inputs, and a data set gives one picture", inputs.size())
        .hint("pin the others with --const NAME=VALUE");
  }
  return ImageInput::of(inputs[0]);
}

Result<Preprocess> preprocess_for(const std::vector<Port>& inputs, const PreprocessOptions& options) {
  Preprocess preprocess = EW_TRY(Preprocess::resolve(options, EW_TRY(picture_input(inputs))));
  EW_TRY(PixelNormalizer::create(inputs[0], preprocess.normalization));
  return preprocess;
}

DatasetPtr at_most(const DatasetPtr& dataset, int64_t count) {
  return count < dataset->size() ? subset(dataset, sample_indices(dataset->size(), count)) : dataset;
}

int64_t PictureChunks::length() const {
  return round_up(std::clamp<int64_t>(kChunkBytes / preprocess.image_bytes(), 1, kMostPicturesInChunk),
                  model_batch);
}

std::vector<PixelBatch> PictureChunks::load_during(const std::function<void()>& wait) const {
  constexpr int64_t kMostBytes = 32 << 20;
  const int64_t most = std::min(count(), kMostBytes / (length() * preprocess.image_bytes()));
  std::future<void> waiting = std::async(std::launch::async, wait);
  std::vector<PixelBatch> chunks;
  ThreadPool pool(available_cores());
  while (std::ssize(chunks) < most &&
         waiting.wait_for(std::chrono::seconds(0)) == std::future_status::timeout)
    chunks.push_back(load(std::ssize(chunks), pool));
  waiting.get();
  return chunks;
}

Result<void> PictureChunks::check_skipped(const std::vector<SkippedSample>& skipped,
                                          int64_t chunks_read) const {
  const int64_t total = dataset.size();
  if (std::ssize(skipped) <= std::min(std::max<int64_t>(total / 10, 1), total - 1)) return {};
  return skipped[0].error.within("too many samples are unreadable ({} of the first {})", skipped.size(),
                                 std::min(chunks_read * length(), total));
}

}  // namespace edgewise
