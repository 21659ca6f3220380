#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file.h"
#include "data/image.h"

namespace edgewise {

// Samples in a fixed order, decoded on demand. There is at least one. Any thread may call any method.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual int64_t size() const = 0;
  // Calibration needs no labels. Scoring calls require_labels() first.
  virtual bool labelled() const = 0;
  // The class index, never negative. Only for a labelled set.
  virtual int64_t label(int64_t index) const = 0;
  // What messages call the sample: "val/cat.jpg", "test_batch.bin, record 12".
  virtual std::string name(int64_t index) const = 0;
  // An error names the sample and concerns it alone: the caller may skip it and go on.
  virtual Result<Image> load(int64_t index) const = 0;
  // Every file that is read, and so must never be overwritten.
  virtual std::vector<Path> files() const = 0;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

struct DataSource {
  Path path;    // --data or --calib: a CIFAR batch, IDX images, a folder of images, or a label list
  Path labels;  // --labels; empty to look in the usual place
};

// Recognises the format by content.
Result<DatasetPtr> open_dataset(const DataSource& source);

// For a set without labels, an error that says how to supply them. `source` is what it was opened from.
Result<void> require_labels(const Dataset& dataset, const DataSource& source);

}  // namespace edgewise
