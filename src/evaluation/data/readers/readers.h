// The formats behind open_dataset(). A new format is a file and a row in dataset.cpp.
//
// is_NAME() takes a quick look, and says yes to a damaged file too, so that open_NAME() can say what is
// wrong.
#pragma once

#include "evaluation/data/dataset.h"
#include "evaluation/data/readers/arrays.h"
#include "evaluation/data/readers/classes.h"

namespace edgewise {

// A DataSource, with the contents where its path is a file.
struct OpenedSource : DataSource {
  bool is_folder = false;
  FileBytes file;
  ClassList classes;
  // For Error::about(): "labels" if the user named the labels, and empty if they are found beside the data.
  std::string_view labels_option;
};

using Opened = Result<Dataset>;

bool is_coco(const OpenedSource& source);
Opened open_coco(const OpenedSource& source);

bool is_yolo(const OpenedSource& source);
Opened open_yolo(const OpenedSource& source);

bool is_shards(const OpenedSource& source);
Opened open_shards(const OpenedSource& source);

Opened open_folder(const OpenedSource& source);

bool is_numpy(const OpenedSource& source);
Opened open_numpy(const OpenedSource& source);

bool is_cifar(const OpenedSource& source);
Opened open_cifar(const OpenedSource& source);

bool is_raw(const OpenedSource& source);
// is_raw(), and the length is that of whole samples.
bool could_be_raw(const OpenedSource& source);
Opened open_raw(const OpenedSource& source);

bool is_idx(const OpenedSource& source);
Opened open_idx(const OpenedSource& source);

bool is_sample_list(const OpenedSource& source);
Opened open_sample_list(const OpenedSource& source);

}  // namespace edgewise
