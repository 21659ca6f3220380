// The loops that touch every activation.
#pragma once

#include <memory>

#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

class HistogramTally {
 public:
  void add(std::span<const float> values);
  Histogram close() const;

 private:
  // The system supplies only the pages that are touched, which are few.
  std::unique_ptr<uint64_t[], void (*)(void*)> counts_{nullptr, std::free};
  // The bits of the extremes, which order them as integers.
  int32_t most_positive_ = 0;
  uint32_t most_negative_ = 0x8000'0000;
};

class LayerTally {
 public:
  // `input` is channels last. Moments rest on a seeded share of the patches of each of `batches`.
  LayerTally(const Layer& layer, const Shape& input, const Shape& output, Depth depth, int64_t batches);

  void add(std::span<const float> input, int64_t batch);
  LayerStatistics close();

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
