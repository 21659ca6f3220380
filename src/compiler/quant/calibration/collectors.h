// Accumulate calibration statistics. These loops touch every activation.
#pragma once

#include <memory>

#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

class HistogramCollector {
 public:
  void add(std::span<const float> values);
  Histogram finish() const;

 private:
  // From calloc, so that only the few pages that are touched use memory.
  std::unique_ptr<uint64_t[], void (*)(void*)> counts_{nullptr, std::free};
  // The bit patterns of the extremes, which can be compared as integers.
  int32_t max_bits_ = 0;
  uint32_t min_bits_ = 0x8000'0000;
};

class ChannelCollector {
 public:
  ChannelCollector() = default;
  ChannelCollector(int64_t axis, size_t channels);

  // The last axis of `values` is the channels.
  void add(std::span<const float> values, int64_t batch);
  ChannelRanges finish() const;

 private:
  ChannelRanges halves_[2];  // of even and odd batches
  double squared_widths_ = 0, batches_ = 0;
};

class LayerCollector {
 public:
  // `input` is NHWC. Moments come from a seeded sample of the patches of each of `batches`.
  LayerCollector(const Layer& layer, const Shape& input, const Shape& output, CalibrationDetail detail,
                 int64_t batches);

  void add(std::span<const float> input, int64_t batch);
  LayerStatistics finish();

 private:
  void add_channels(std::span<const float> input);
  void copy_patch(std::span<const float> input, int64_t position, float* patch) const;
  void add_waiting_patches();

  Layer layer_;
  Shape input_, output_;
  int64_t pixels_ = 0, patches_in_batch_ = 0;
  std::vector<float> peaks_;
  std::vector<double> totals_, magnitudes_, squares_;  // for each channel
  std::vector<double> sums_;                           // for each column
  Moments moments_;
  Matrix waiting_;
  int64_t waiting_count_ = 0;
};

}  // namespace edgewise
