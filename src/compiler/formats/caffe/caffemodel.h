// Reads the weights in a .caffemodel, whose other fields repeat the prototxt or concern training, and writes
// a network as both files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace edgewise::caffe {

// Each layer's float32 blobs, by the layer's name.
using Weights = std::map<std::string, std::vector<Tensor>>;

Result<Weights> parse_caffemodel(std::string_view bytes);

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
