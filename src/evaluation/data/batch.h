#pragma once

#include "base/thread_pool.h"
#include "engine/pipeline/input_writer.h"
#include "evaluation/data/dataset.h"
#include "evaluation/data/preprocess.h"

namespace edgewise {

// How a dataset's samples become a model's inputs.
struct InputSpec {
  std::vector<Port> inputs;
  int64_t batch = 1;
  std::optional<Preprocess> preprocess;  // for images. Tensors go in as they are
  // 16-bit images give their stored values. Otherwise they are scaled to 0..255, and keep their fractions.
  bool keeps_16_bit_range = false;
  std::vector<std::string> class_names;  // the model's, by index, if they are known

  // The layout and size of a tensor sample or an 8-bit image. See SampleBatch::layout.
  SampleLayout layout() const;
  int64_t sample_bytes() const;
  // For people and for cache keys.
  std::string describe() const;
};

struct SkippedSample {
  int64_t index;
  Error error;  // names the sample
};

// The readable samples of a range, side by side in the dataset's order, and those that were skipped.
struct SampleBatch {
  Bytes bytes;  // size() samples
  // InputSpec::layout(), unless an image has 16 bits. The runtime normalises only 8-bit pixels, so the host
  // then turns the whole batch into tensors.
  SampleLayout layout;
  std::vector<int64_t> indices;            // each sample's index in the dataset
  std::vector<ImageTransform> transforms;  // for each image
  std::vector<SkippedSample> skipped;

  int64_t size() const { return std::ssize(indices); }
};

// Decodes and preprocesses `count` samples from `first` on, or as many as are left, on the pool's threads.
SampleBatch load_batch(const Dataset& dataset, int64_t first, int64_t count, const InputSpec& input_spec,
                       ThreadPool& pool);

// The model's inputs for one inference, from the start of a batch.
Result<std::vector<Tensor>> inputs_from(const SampleBatch& batch, const InputSpec& input_spec);

}  // namespace edgewise
