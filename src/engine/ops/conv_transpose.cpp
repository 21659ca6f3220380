#include "engine/ops/conv_transpose.h"

#include "engine/ops/checks.h"

namespace edgewise::ops {
namespace {

Result<int64_t> spread_extent(const WindowAxis& slide, int64_t extent, int64_t extra) {
  EW_TRY(slide.check());
  if (extra < 0 || extra > kMaxElements) return invalid("an output padding of {} is out of range", extra);
  const int64_t result = slide.start(extent - 1) + slide.reach() + extra - slide.pad_after;
  if (extent == 0 || result < 1)
    return invalid("nothing is left of an input of {} once it is padded", extent);
  return result;
}

}  // namespace

Result<TensorType> ConvTranspose::infer(const TensorTypes& inputs) const {
  const TensorType& weights = inputs[kWeights];
  const Window& window = geometry.window;
  const int64_t groups = geometry.groups;
  EW_TRY(expect_float(inputs[kInput]));
  EW_TRY(expect_dtype(weights, inputs[kInput].dtype));
  ImageShape image = EW_TRY(ImageShape::of(inputs[kInput], geometry.layout));
  if (weights.rank() != 4 || weights.elements() == 0 || groups < 1 || image.channels % groups != 0 ||
      weights.shape != Shape{image.channels, weights.shape[1], window.rows.size, window.columns.size}) {
    return invalid("weights {} do not fit {} input channels in {} groups with a {}x{} window", weights,
                   image.channels, groups, window.rows.size, window.columns.size);
  }
  image.height = EW_TRY(spread_extent(window.rows, image.height, extra_rows));
  image.width = EW_TRY(spread_extent(window.columns, image.width, extra_columns));
  image.channels = weights.shape[1] * groups;
  EW_TRY(expect_type("the bias", inputs[kBias], {weights.dtype, {image.channels}}));
  return TensorType{weights.dtype, image.in(geometry.layout)};
}

}  // namespace edgewise::ops
