// Reads the weights in a .caffemodel. The rest of that file repeats the prototxt or concerns training.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace edgewise::caffe {

// The field numbers that we use of NetParameter, LayerParameter, V1LayerParameter, BlobProto and BlobShape.
struct LayerFields {
  int in_net, name, type, blobs;
};
inline constexpr LayerFields kLayerFields{100, 1, 2, 7}, kV1LayerFields{2, 4, 5, 6};
inline constexpr int kBlobFloats = 5, kBlobShape = 7, kBlobDoubles = 8, kShapeDims = 1;

// Each layer's float32 blobs, by the layer's name.
using Weights = std::map<std::string, std::vector<Tensor>>;

Result<Weights> parse_caffemodel(std::string_view bytes);

}  // namespace edgewise::caffe
