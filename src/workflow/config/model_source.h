#pragma once

#include <optional>
#include <vector>

#include "base/file.h"
#include "base/shape.h"

namespace edgewise {

// An input or output as another tool's file declares it. A conversion may have changed its name, and an
// image's axes may be in another order than the model's.
struct DeclaredPort {
  std::string name;
  std::optional<Shape> shape;
  bool is_channels_last = true;
  Path sample;  // an input's raw elements, to validate on
};

struct ModelFile {
  std::string path;    // or a URL
  std::string sha256;  // empty if it is not to be checked
};

// Where a model comes from.
struct ModelSource {
  std::string name;  // the start of its variants' file names
  ModelFile file;
  ModelFile weights;  // Caffe's, where they do not lie beside the network
  std::vector<DeclaredPort> inputs, outputs;
};

}  // namespace edgewise
