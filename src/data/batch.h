#pragma once

#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "data/dataset.h"
#include "data/preprocess.h"

namespace edgewise {

struct SkippedSample {
  int64_t index;
  Error error;  // it names the sample
};

// The readable samples of a range, side by side in the data set's order, and the rest.
struct PixelBatch {
  int64_t image_bytes = 0;
  std::vector<uint8_t> pixels;   // size() pictures of image_bytes each
  std::vector<int64_t> indices;  // each picture's place in the data set
  std::vector<uint64_t> hashes;  // each picture's content_hash(), taken before preprocessing
  std::vector<SkippedSample> skipped;

  int64_t size() const { return std::ssize(indices); }
  std::span<const uint8_t> image(int64_t i) const {
    return std::span(pixels).subspan(i * image_bytes, image_bytes);
  }
};

// Decodes and preprocesses `count` samples from `first` on, or as many as are left, on the pool's threads.
PixelBatch load_batch(const Dataset& dataset, int64_t first, int64_t count, const Preprocess& preprocess,
                      ThreadPool& pool);

}  // namespace edgewise
