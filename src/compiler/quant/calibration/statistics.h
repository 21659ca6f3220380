// What calibration learns of a float graph. Its size does not depend on the amount of data.
#pragma once

#include <cmath>

#include "base/progress.h"
#include "compiler/quant/layers.h"
#include "compiler/quant/matrix.h"

namespace edgewise {

// Inputs to calibrate on, made one at a time so that memory does not grow with their number.
struct CalibrationData {
  int64_t batches = 0, samples = 0;
  // A tensor for each of the graph's inputs. It is called from one thread at a time.
  std::function<Result<std::vector<Tensor>>(int64_t batch)> load;
};

// It always holds 0, which must be a level so that padding is exact.
struct Range {
  float low = 0, high = 0;

  float magnitude() const { return std::max(-low, high); }
  void include(const Range& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
};

// A bin holds the floats that share their first 16 bits, so it is under 1% wide wherever it lies, and one
// pass needs no range to start from. Zeros are left out, since every grid holds them exactly.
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

// The mean products of the inputs that a layer's columns meet. They are kept within segments of the columns,
// which bounds their size and loses little.
struct Moments {
  int64_t patches = 0;
  std::vector<float> means;      // for each column of each group
  std::vector<Matrix> segments;  // of each group in turn; only the lower triangles are filled

  // A whole number of blocks.
  static int64_t segment_length(int64_t columns);
};

// Of a layer's input. The lists have an entry for each channel.
struct LayerStatistics {
  std::vector<float> peaks, means, mean_magnitudes, mean_squares;
  Moments moments;
};

enum class Depth { kRanges, kMoments };

struct Statistics {
  Depth depth = Depth::kRanges;
  int64_t samples = 0;            // a few that are repeated count once
  std::vector<Histogram> values;  // by ValueId
  std::vector<LayerStatistics> layers;

  // Runs the graph once on each batch. The number of threads does not change the result.
  static Result<Statistics> gather(const Graph& graph, const CalibrationData& data, Depth depth, int threads,
                                   const Progress& progress);
  bool fits(const Graph& graph) const;
};

}  // namespace edgewise
