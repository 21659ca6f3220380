// The formats behind open_dataset(). A new one is a file and a row in dataset.cpp.
//
// is_NAME() takes a quick look, and says yes to a damaged file too, so that open_NAME() can say what is
// wrong.
#pragma once

#include "data/dataset.h"

namespace edgewise {

// A DataSource, with the contents where its path is a file.
struct OpenedSource : DataSource {
  bool is_folder = false;
  FileBytes file;
};

bool is_image_folder(const OpenedSource& source);
Result<DatasetPtr> open_image_folder(const OpenedSource& source);

bool is_idx(const OpenedSource& source);
Result<DatasetPtr> open_idx(const OpenedSource& source);

bool is_cifar(const OpenedSource& source);
Result<DatasetPtr> open_cifar(const OpenedSource& source);

bool is_image_list(const OpenedSource& source);
Result<DatasetPtr> open_image_list(const OpenedSource& source);

}  // namespace edgewise
