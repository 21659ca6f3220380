#include "measure/calibration.h"

#include "base/cpu.h"
#include "data/sampling.h"

namespace edgewise {
namespace {

struct CalibrationLoader {
  DatasetPtr samples;
  Preprocess preprocess;
  PixelNormalizer normalizer;
  TensorType input_type;

  Result<std::vector<Tensor>> operator()(int64_t batch) const {
    Tensor input(input_type);
    std::vector<uint8_t> pixels(preprocess.image_bytes());
    const int64_t size = normalizer.image().batch;
    for (int64_t slot = 0; slot < size; ++slot) {
      // A short last batch starts the set over. Blank pictures could widen the ranges.
      preprocess.apply(EW_TRY(samples->load((batch * size + slot) % samples->size())), pixels);
      normalizer.write(pixels, slot, input.bytes());
    }
    return std::vector{input};
  }
};

}  // namespace

Result<CalibrationSet> prepare_calibration(const DatasetPtr& dataset, const std::vector<Port>& inputs,
                                           const Preprocess& preprocess, const Progress& progress) {
  const int64_t batch = EW_TRY(picture_input(inputs)).batch;
  const PixelNormalizer normalizer = EW_TRY(PixelNormalizer::create(inputs[0], preprocess.normalization));
  std::vector<int64_t> readable;
  CalibrationSet set;
  const PictureChunks chunks{*dataset, preprocess};
  ThreadPool pool(available_cores());
  for (int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
    progress("reading calibration samples", chunk * chunks.length(), dataset->size());
    const PixelBatch pictures = chunks.load(chunk, pool);
    readable.insert(readable.end(), pictures.indices.begin(), pictures.indices.end());
    set.skipped.insert(set.skipped.end(), pictures.skipped.begin(), pictures.skipped.end());
    EW_TRY(chunks.check_skipped(set.skipped, chunk + 1));
  }
  progress("reading calibration samples", dataset->size(), dataset->size());
  set.samples = subset(dataset, std::move(readable));
  set.data = {divide_up(set.samples->size(), batch),
              CalibrationLoader{set.samples, preprocess, normalizer, inputs[0].type}};
  return set;
}

}  // namespace edgewise
