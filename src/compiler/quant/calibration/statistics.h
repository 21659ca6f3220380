// The calibration statistics of a float graph. Their size does not depend on the amount of data. A
// calibration file holds these structs' members in order, so a change to them needs a new version of that
// format.
#pragma once

#include <cmath>

#include "base/progress.h"
#include "compiler/quant/layers.h"
#include "compiler/quant/matrix.h"

namespace edgewise {

// Calibration inputs, loaded one batch at a time so that memory does not grow with their number.
struct CalibrationData {
  int64_t batches = 0, samples = 0;
  // Returns a tensor for each graph input. Called from one thread at a time.
  std::function<Result<std::vector<Tensor>>(int64_t batch)> load;
};

// Always includes 0, which must quantize exactly so that padding is exact.
struct Range {
  float low = 0, high = 0;

  float magnitude() const { return std::max(-low, high); }
  void include(const Range& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

// A bin holds the floats that share their top 16 bits, so every bin is under 1% wide and one pass needs no
// prior range. Zeros are left out, since they always quantize exactly.
struct Histogram {
  struct Bin {
    float low, high;
    double count;

    double middle() const { return low / 2.0 + high / 2.0; }
  };

  Range range;

  std::vector<Bin> bins;  // ascending, and none is empty

  bool is_finite() const { return std::isfinite(range.low) && std::isfinite(range.high); }
};

// The second moments E[x x^T] of a layer's input patches: the Hessian of GPTQ. Only diagonal blocks (segments
// of the weight columns) are kept, which bounds the size and loses little.
struct Moments {
  std::vector<float> means;  // for each column of each group
  int64_t patches = 0;
  std::vector<Matrix> segments;  // of each group in turn; only the lower triangles are filled

  // A multiple of the longest quantization block.
  static int64_t segment_length(int64_t columns);
};

// Per-channel statistics of a layer's input. A peak is a maximum absolute value.
struct LayerStatistics {
  std::vector<float> peaks, means, mean_magnitudes, mean_squares;
  Moments moments;
};

// The range of each channel of an activation. Both lists are empty where they were not collected.
struct ChannelRanges {
  int64_t axis = 0;
  std::vector<float> lows, highs;
  // How much wider a channel can be on some samples than on as many others: the ratio between two halves of
  // the samples, for the channel at a high percentile. It is large in late layers, whose channels each answer
  // to a few kinds of input, and warns that unseen data will go past these ranges.
  float spread = 1;
  // The root mean square, over the batches, of the whole tensor's width: what dynamic quantization would
  // span.
  float batch_width = 0;
};

// kMoments adds the second moments (the Hessian) that GPTQ, AWQ and weight clipping need.
enum class CalibrationDetail { kRanges, kMoments };

struct Statistics {
  CalibrationDetail detail = CalibrationDetail::kRanges;
  int64_t samples = 0;            // in a small set, duplicates count once
  std::vector<Histogram> values;  // by ValueId
  std::vector<LayerStatistics> layers;
  std::vector<ChannelRanges> channels;  // by ValueId, for images and the inputs of layers

  // Runs the graph once on each batch. The number of threads does not change the result.
  static Result<Statistics> gather(const Graph& graph, const CalibrationData& data, CalibrationDetail detail,
                                   int threads, const Progress& progress);
  bool fits(const Graph& graph) const;
};

}  // namespace edgewise
