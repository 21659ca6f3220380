#pragma once

#include <string>
#include <vector>

#include "base/tensor.h"

namespace edgewise::caffe {

// A layer with one top, which has the layer's name.
struct WrittenLayer {
  std::string name, type;
  std::vector<std::string> bottoms;
  std::string parameters;     // in the prototxt's syntax
  std::vector<Tensor> blobs;  // float32
};

struct NetworkFiles {
  std::string prototxt, caffemodel;
};

// Names and types are written as they are, so they must be plain words.
NetworkFiles write_network(const std::vector<WrittenLayer>& layers);

}  // namespace edgewise::caffe
