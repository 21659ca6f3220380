#pragma once

#include <memory>

#include "base/file.h"
#include "base/shape.h"
#include "evaluation/data/ground_truth.h"
#include "host/image/image.h"

namespace edgewise {

// An image, or the elements of each of the model's inputs in turn.
using Sample = std::variant<Image, Bytes>;

// Samples in a fixed order, decoded on demand. There is at least one. Any thread may call any method.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  virtual bool holds_images() const { return true; }
  // What messages call the sample: "val/cat.jpg", "test_batch.bin, record 12".
  virtual std::string name(int64_t index) const = 0;
  // An error names the sample and concerns no other: the caller may skip it and go on.
  virtual Result<Sample> load(int64_t index) const = 0;
  // A hash that changes when the sample does, and may be far quicker than load(). 0 for an unreadable sample.
  virtual uint64_t stored_hash(int64_t index) const;
  // Every file that is read, and so must never be overwritten.
  virtual std::vector<Path> files() const = 0;

  bool labelled() const { return ground_truth.kind != GroundTruth::Kind::kNone; }

  GroundTruth ground_truth;
  // What did not match between the samples and their labels, in the whole dataset.
  std::vector<std::string> warnings;
  // The list of classes that was given or found beside the data, even where no sample has a label.
  Path class_list;
  int64_t listed_classes = 0;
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
