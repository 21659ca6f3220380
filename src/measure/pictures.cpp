#include "measure/pictures.h"

#include <algorithm>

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

Result<std::vector<SkippedSample>> PictureStream::for_each(
    const std::function<Result<void>(const PixelBatch&)>& use) const {
  const int64_t total = dataset.size();
  const int64_t most_skipped = std::min(std::max<int64_t>(total / 10, 1), total - 1);
  const int64_t chunk = round_up(
      std::clamp<int64_t>(kChunkBytes / preprocess.image_bytes(), 1, kMostPicturesInChunk), model_batch);
  ThreadPool pool(available_cores());
  std::vector<SkippedSample> skipped;
  for (int64_t first = 0; first < total; first += chunk) {
    progress(activity, first, total);
    const PixelBatch pictures = load_batch(dataset, first, chunk, preprocess, pool);
    skipped.insert(skipped.end(), pictures.skipped.begin(), pictures.skipped.end());
    if (std::ssize(skipped) > most_skipped) {
      return skipped[0].error.within("too many samples are unreadable ({} of the first {})", skipped.size(),
                                     std::min(first + chunk, total));
    }
    if (pictures.size() > 0) EW_TRY(use(pictures));
  }
  progress(activity, total, total);
  return skipped;
}

}  // namespace edgewise
