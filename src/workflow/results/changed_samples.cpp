#include "workflow/results/changed_samples.h"

#include <map>

#include "host/base64.h"

namespace edgewise {
namespace {

Result<Thumbnail> thumbnail_of(const DataLoader& loader, int64_t index, int64_t max_side) {
  constexpr int kQuality = 80;
  Image image = std::get<Image>(EW_TRY(loader.dataset->load(index)));
  if (loader.input_spec.preprocess->exif) image = upright(image);
  const int64_t longest = std::max(image.width, image.height), side = std::min(max_side, longest);
  const auto axis = [&](int64_t length) {
    const int64_t size = std::max<int64_t>(length * side / longest, 1);
    return ResizeAxis{size, 0, size};
  };
  const Bytes jpeg = EW_TRY(
      encode_jpeg(resize(image, axis(image.height), axis(image.width), Interpolation::kBilinear), kQuality));
  return Thumbnail{
      .index = index, .width = image.width, .height = image.height, .jpeg = EW_TRY(base64_of(jpeg))};
}

}  // namespace

void record_changed_samples(ModelResults& model, const Evaluation& baseline, const DataLoader& loader,
                            int64_t max_shown) {
  const Dataset& dataset = *loader.dataset;
  std::map<int64_t, int64_t> sides;  // of each shown sample's thumbnail
  for (VariantResult& row : model.variants) {
    if (!row.evaluation) continue;
    std::vector<ChangedSample> samples =
        row.evaluation->predictions->changes_from(*baseline.predictions, dataset.ground_truth);
    const int64_t count = std::ssize(samples);
    samples.resize(std::min(count, max_shown));
    for (ChangedSample& sample : samples) {
      sample.name = dataset.name(sample.index);
      sides[sample.index] = sample.regions.empty() ? 128 : 320;
    }
    row.changed = {.count = count, .shown = std::move(samples)};
  }
  if (!loader.input_spec.preprocess) return;  // the samples are tensors
  for (const auto& [index, side] : sides) {
    if (Result<Thumbnail> thumbnail = thumbnail_of(loader, index, side); thumbnail.ok())
      model.thumbnails.push_back(thumbnail.take());
  }
}

}  // namespace edgewise
