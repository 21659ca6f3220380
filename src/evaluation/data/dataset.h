#pragma once

#include <functional>
#include <memory>

#include "base/file.h"
#include "base/shape.h"
#include "evaluation/data/ground_truth.h"
#include "host/image/image.h"

namespace edgewise {

// An image, or the elements of each of the model's inputs in turn.
using Sample = std::variant<Image, Bytes>;

// Samples in a fixed order, decoded on demand. There is at least one. Any thread may call any function.
struct Dataset {
  int64_t samples = 0;
  bool are_images = true;
  // What messages call the sample: "val/cat.jpg", "test_batch.bin, record 12".
  std::function<std::string(int64_t index)> name;
  // An error names the sample and concerns no other: the caller may skip it and go on.
  std::function<Result<Sample>(int64_t index)> load;
  // A hash that changes when the sample does, and may be far quicker than load(). 0 for an unreadable sample.
  std::function<uint64_t(int64_t index)> stored_hash;
  // Every file that is read, and so must never be overwritten.
  std::function<std::vector<Path>()> files;

  GroundTruth ground_truth;
  // What did not match between the samples and their labels, in the whole dataset.
  std::vector<std::string> warnings;
  // The length of the list of classes that was given or found beside the data, even where no sample has a
  // label.
  int64_t listed_classes = 0;

  int64_t size() const { return samples; }
  bool holds_images() const { return are_images; }
  bool labelled() const { return ground_truth.kind != GroundTruth::Kind::kNone; }
};

using DatasetPtr = std::shared_ptr<const Dataset>;

// Where a dataset is, and how to read it. The first five members are the flags of those names.
struct DataSource {
  Path path;          // --data or --calib
  Path labels;        // empty to look beside the data
  Path classes_file;  // likewise
  std::string label_in_name, label_column;
  bool wants_labels = true;
  bool prefers_training = false;  // take the training split, where there are several
  // What tensors must be: one sample's share of each of the model's inputs.
  std::vector<Port> inputs;
  bool has_preprocessing = false;  // arrays of bytes are then images
};

// Recognises the format by content.
Result<DatasetPtr> open_dataset(const DataSource& source);

}  // namespace edgewise
