#include <array>
#include <cmath>

#include "engine/runtime/routine.h"
#include "engine/runtime/taps.h"

namespace edgewise::runtime {
namespace {

using ops::RoiAlign;

// One side of a box, cut into a bin for each output pixel.
struct BoxSide {
  float start, bin;
  int64_t samples;       // in each bin
  int64_t size, stride;  // of the input

  // Nothing for a box that is not finite, or needs too many samples.
  static std::optional<BoxSide> of(const RoiAlign& op, float low, float high, int64_t bins, int64_t size,
                                   int64_t stride) {
    const float shift = op.half_pixel ? 0.5f : 0, start = low * op.scale - shift;
    const float length = high * op.scale - shift - start;
    const float bin = (op.half_pixel ? length : std::max(length, 1.0f)) / bins;
    const float samples = op.samples > 0 ? op.samples : std::max(std::ceil(bin), 0.0f);
    if (!std::isfinite(length) || samples > RoiAlign::kMaxSamples) return std::nullopt;
    return BoxSide{start, bin, static_cast<int64_t>(samples), size, stride};
  }

  // Both weights are zero for a sample that is over a pixel outside.
  std::array<Tap, 2> taps(int64_t bin_index, int64_t sample) const {
    const float position = start + bin_index * bin + (sample + 0.5f) * bin / samples;
    if (!(position >= -1 && position <= size)) return {};
    const double inside = std::clamp<double>(position, 0, size - 1);
    const auto below = static_cast<int64_t>(inside);
    const auto past = static_cast<float>(inside - below);
    return {{{below * stride, 1 - past}, {std::min(below + 1, size - 1) * stride, past}}};
  }
};

void pool_bin(bool maximum, const float* image, const BoxSide& rows, const BoxSide& columns, int64_t row,
              int64_t column, float* y) {
  const int64_t channels = columns.stride, samples = rows.samples * columns.samples;
  std::fill_n(y, channels, maximum && samples > 0 ? -INFINITY : 0);
  for (int64_t sample = 0; sample < samples; ++sample) {
    for (const Tap& a : rows.taps(row, sample / columns.samples)) {
      for (const Tap& b : columns.taps(column, sample % columns.samples)) {
        const float *x = image + a.offset + b.offset, weight = a.weight * b.weight, share = weight / samples;
        if (maximum) {
          for (int64_t c = 0; c < channels; ++c)
            y[c] = y[c] > weight * x[c] || std::isnan(y[c]) ? y[c] : weight * x[c];
          continue;
        }
#pragma omp simd
        for (int64_t c = 0; c < channels; ++c) y[c] += share * x[c];
      }
    }
  }
}

}  // namespace

Result<Routine> prepare(const RoiAlign& op, const StepContext& step) {
  EW_TRY(step.expect_float32());
  if (op.layout != ops::Layout::kChannelsLast)
    return unsupported("only the channels-last (NHWC) layout has a kernel");
  const ops::ImageShape in = EW_TRY(ops::ImageShape::of(step.inputs[RoiAlign::kInput], op.layout));
  const auto run = [op, in, boxes = step.outputs[0].shape[0]](const Call& call) {
    call.for_each(boxes, [&](int64_t index, std::byte* /*scratch*/) {
      const int64_t image = call.input<int64_t>(RoiAlign::kImages)[index];
      if (image < 0 || image >= in.batch) return call.failure.store("a box's image is out of range");
      const float* box = call.input<float>(RoiAlign::kBoxes) + 4 * index;
      const auto rows = BoxSide::of(op, box[1], box[3], op.height, in.height, in.width * in.channels);
      const auto columns = BoxSide::of(op, box[0], box[2], op.width, in.width, in.channels);
      if (!rows || !columns) return call.failure.store("a box is too large, or not finite");
      const float* x = call.input<float>(RoiAlign::kInput) + image * in.height * in.width * in.channels;
      const int64_t bins = op.height * op.width;
      for (int64_t bin = 0; bin < bins; ++bin) {
        pool_bin(op.maximum, x, *rows, *columns, bin / op.width, bin % op.width,
                 call.output<float>() + (index * bins + bin) * in.channels);
      }
    });
  };
  return Routine{"roi_align", run};
}

}  // namespace edgewise::runtime
